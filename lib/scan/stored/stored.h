/* A scan as a recording keeps it: the result, the fate of each block that the trace knows, and only
 * counts of the other, older blocks. It has none of the target's bytes. */
#pragma once

#include "scan/result/fates.h"
#include "scan/result/result.h"

/* The blocks that a scan cannot tell apart: those of one size and type, with one holder or in one
 * kind of lost structure. */
struct block_kind {
    uint32_t group, owner; /* as in a block_fate */
    bool is_lost;
    uint64_t older; /* how many of them the trace does not know */
};

typedef ARRAY(struct block_kind) block_kinds;

struct traced_fate {
    uint64_t address;
    uint32_t kind;
};

/* Recordings keep these numbers. */
enum scan_moment {
    SCAN_AT_END,  /* of the trace */
    SCAN_AT_EXIT, /* of a command */
    /* A hunt adds these two, which know nothing of the trace and have no kinds or fates. Of a heap
     * that cannot be walked, they have only the resident memory. */
    SCAN_BEFORE,
    SCAN_LATER,
};

struct stored_scan {
    /* By the trace's clock. A block that is born by then, and still live at the end of the trace,
     * is the very block that the scan saw at its address. */
    nanoseconds time;
    enum scan_moment moment;
    nanoseconds age;     /* of the process; only a hunt's scans have it */
    const char *failure; /* NULL, or why there is nothing but the result's `pid` */
    struct scan_result result;
    block_kinds kinds;
    ARRAY(struct traced_fate) fates; /* sorted by address */
};

typedef ARRAY(struct stored_scan) stored_scans;

void stored_scan_deinit(struct stored_scan *scan);

static inline bool is_closing_scan(const struct stored_scan *scan)
{
    return scan->moment <= SCAN_AT_EXIT;
}

/* Fills in `kinds` and `fates`. */
void stored_scan_take_fates(struct stored_scan *scan, const block_fates *fates,
                            bool (*is_traced)(const void *context, uint64_t address),
                            const void *context);

/* The kind of the traced block at that address; NO_ID if the scan saw none. */
uint32_t stored_scan_kind_at(const struct stored_scan *scan, uint64_t address);

/* The index of that kind, which is added without blocks if it is new. `keys` is the index. */
uint32_t block_kinds_intern(block_kinds *kinds, struct number_set *keys, struct block_kind kind);
