/* What the headline needs to know beyond the findings themselves. survey.h computes it. */
#pragma once

#include "base/array.h"
#include "base/units.h"

enum rss_cause {
    RSS_LEVEL,      /* it did not grow, or the trace does not say */
    RSS_TRACED,     /* the traced blocks can account for its growth */
    RSS_FREED,      /* only blocks that were freed since, or that replace older ones, can */
    RSS_OUTSIDE,    /* nothing that was traced can */
    RSS_FILES,      /* nor can it, but scans show that it is in mapped files and shared memory */
    RSS_UNEXPLAINED /* some blocks were filtered out, so the cause is unknown */
};

struct rss_trend {
    enum rss_cause cause;
    double grown; /* bytes, over the `span` that ends with the last reading */
    nanoseconds span;
    bool omits_start;      /* the span is the later half, because the program was starting */
    nanoseconds level_for; /* how long ago it stopped growing; 0 if it did not */
};

/* What runs a program that is written in another language, and keeps a heap of its own. */
enum engine {
    ENGINE_NONE,
    ENGINE_CPYTHON,
    ENGINE_RUBY,
    ENGINE_PHP,
    ENGINE_V8,
    ENGINE_JVM,
    ENGINE_GO,
    ENGINE_COUNT
};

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
    struct rss_trend rss;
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
