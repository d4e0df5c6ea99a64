/* What the headline needs to know beyond the findings themselves. survey.h computes it. */
#pragma once

#include "base/array.h"
#include "base/units.h"
#include "elf/engine.h"

struct nameless_module {
    const struct module *module;
    char *debug_package; /* NULL if unknown */
};

typedef ARRAY(struct nameless_module) nameless_array;

/* Only a hunt knows it. */
struct tracing_cost {
    double slowdown;   /* how many times as long the target's work took */
    bool is_of_births; /* of threads and processes, more than of calls */
    bool cut_tracing_short;
};

/* All zeros has nothing to add. */
struct overview {
    int32_t target_pid; /* the process that was attached to or started; 0 if unknown */
    const char *target_name;
    enum engine engine;
    bool heap_is_traced;
    struct tracing_cost cost;

    /* These are about the leading findings: the first few leaks and suspects. */
    bool engine_allocates;   /* the first one's blocks, on the program's behalf */
    size_t slab_rank;        /* of the first that is GLib's slabs, from 1; or 0 */
    nameless_array nameless; /* the modules of their frames without a name, innermost first */

    ARRAY(struct findings) others; /* of the trace's other resources */
    bool covers_all;               /* no resource was chosen, so the others count as much */
};
