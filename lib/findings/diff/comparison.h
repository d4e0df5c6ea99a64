/* Says what became of each finding and each site from one run to another. */
#pragma once

#include "findings/diff/digest.h"

/* In the order that they are shown. */
enum outcome {
    OUTCOME_NEW,
    OUTCOME_FASTER,
    OUTCOME_SAME,
    OUTCOME_SLOWER,
    OUTCOME_UNDECIDED, /* it leaked before, and the later run cannot tell */
    OUTCOME_GONE,
    OUTCOME_COUNT,
};

struct difference {
    enum outcome outcome;
    const struct digest_site *before, *after; /* NULL where it holds nothing */
};

typedef ARRAY(struct difference) difference_array;

struct run_total {
    size_t leaks, findings;                   /* the sites and the findings that leak */
    double bytes_per_second, bytes_per_cycle; /* the latter is NAN if unknown */
    uint64_t bytes;
};

struct comparison {
    const struct digest *before, *after;
    struct run_total total_before, total_after;
    bool is_by_cycle;               /* both runs know their cycles, which is fairer than seconds */
    difference_array findings;      /* that leak in either run; those of one bug are added up */
    difference_array leaks;         /* sites that leak in either run */
    difference_array others;        /* the rest of those that only one run has; the largest first */
    size_t counts[OUTCOME_COUNT];   /* of the findings */
    ARRAY(struct digest_site) sums; /* the room for those */
};

/* `comparison` needs comparison_deinit whatever the outcome. */
struct error *comparison_init(struct comparison *comparison, const struct digest *before,
                              const struct digest *after) MUST_CHECK;
void comparison_deinit(struct comparison *comparison);

const char *outcome_name(enum outcome outcome);

/* The site as it is now, or else as it was. */
static inline const struct digest_site *difference_site(const struct difference *difference)
{
    return difference->after ?: difference->before;
}

/* The finding as it last leaked. */
static inline const struct digest_site *difference_leak(const struct difference *difference)
{
    const struct digest_site *after = difference->after;
    return after && after->verdict == VERDICT_LEAK ? after : difference->before;
}
