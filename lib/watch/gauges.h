/* The things about a process that can be watched from outside, and lists of them as columns. */
#pragma once

#include "base/error.h"

/* Heap, anonymous, file and stack divide the resident bytes among them. `--fields all` has this
 * order, so add to the end. */
enum gauge {
    GAUGE_TIME,
    GAUGE_RSS,
    GAUGE_HEAP,
    GAUGE_ANONYMOUS,
    GAUGE_FILE,
    GAUGE_STACK,
    GAUGE_SWAP,
    GAUGE_VIRTUAL,
    GAUGE_MAPPINGS,
    GAUGE_DESCRIPTORS,
    GAUGE_SOCKETS,
    GAUGE_THREADS,
    GAUGE_SHARED, /* a part of GAUGE_FILE */
    GAUGE_COUNT,
};

/* Where in /proc/PID a gauge comes from; a set of them is a mask. The first is cheap and anyone
 * may read it. The others take time in proportion to the process's size, and its owner's rights. */
enum gauge_source {
    SOURCE_STATUS = 1,
    SOURCE_MAPPINGS = 2,
    SOURCE_DESCRIPTORS = 4,
    SOURCE_ALL = 7,
};

struct gauge_facts {
    const char *name;
    const char *short_name; /* or NULL */
    enum gauge_source source;
    bool is_bytes;
};

extern const struct gauge_facts gauge_facts[GAUGE_COUNT];

struct gauge_list {
    enum gauge items[GAUGE_COUNT];
    size_t count;
    bool has[GAUGE_COUNT];
    unsigned sources; /* of them all */
};

/* Names separated by commas, or "all". */
struct error *gauge_list_parse(const char *names, struct gauge_list *list) MUST_CHECK;
