/* Sites whose backtraces differ only far from the allocator are one problem. */
#pragma once

#include "findings/findings.h"

/* Sites with one verdict that share their innermost frames: the allocator's wrappers, and three
 * more, or two if their blocks are all of one size. */
struct site_group {
    const struct site_row *first; /* the one that ranks highest */
    size_t sites;
    size_t shared_frames; /* the innermost, which all of them have */
    struct holding held;
    uint64_t allocations, frees, smallest, largest;
    double bytes_per_second, bytes_per_cycle;
};

struct groups {
    ARRAY(struct site_group) list; /* the leaks first, fastest on top; then by bytes */
    ARRAY(uint32_t) leader_of_row; /* the row of its group's first site */
};

/* A group of that site alone. */
struct site_group group_of_site(const struct findings *findings, const struct site_row *row);

void groups_init(struct groups *groups, const struct findings *findings);
void groups_deinit(struct groups *groups);
