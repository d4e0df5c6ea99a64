/* The answer: the tables that every format prints, computed from a finished replay. */
#pragma once

#include "analysis/backtrace.h"
#include "replay/replay.h"

enum {
    SITE_ID_SIZE = 17,
    MAX_TYPE_CANDIDATES = 4
};

struct size_row {
    uint64_t size, allocations;
    struct holding held;
};

struct site_row {
    uint32_t stack;
    const struct site *site;
    uint64_t fingerprint;
    char id[SITE_ID_SIZE]; /* 8 hex digits, or 16 if another site has the same 8 */
    enum stack_end end;
    uint64_t smallest, largest; /* of its unfreed blocks */
};

struct block_row {
    const struct block *block;
    int32_t pid;
};

typedef ARRAY(struct block_row) block_row_array;

/* A site's backtrace with names. Made on demand, since most sites are never printed. */
struct site_description {
    location_array locations;
    size_t owner; /* the location that names the site */
    const char *types[MAX_TYPE_CANDIDATES];
    size_t type_count;
};

struct findings {
    struct replay *replay;
    const struct resource *resource;
    const struct ledger *ledger;
    struct symbolizer *symbolizer;

    /* Only those with unfreed blocks, in the order that reports show them. */
    ARRAY(struct size_row) sizes;
    ARRAY(struct site_row) sites;
    ARRAY(uint32_t) row_of_stack;

    uint64_t allocations_by_end[STACK_END_COUNT];
};

void findings_init(struct findings *findings, struct replay *replay);
void findings_deinit(struct findings *findings);

/* Opens the modules of the first `site_count` sites and adds their problems to the replay's
 * warnings. Call it once, before any report that shows frames. */
void findings_check_modules(struct findings *findings, size_t site_count);

void findings_describe(const struct findings *findings, const struct site_row *row,
                       struct site_description *description);
void site_description_deinit(struct site_description *description);

/* Every unfreed block, oldest first. The caller frees the array. */
block_row_array findings_list_blocks(const struct findings *findings);

static inline const struct site_row *findings_site_of(const struct findings *findings,
                                                      const struct block *block)
{
    return &findings->sites.items[findings->row_of_stack.items[block->site]];
}

/* The share of allocations whose stack is complete, from 0 to 1. */
double findings_complete_share(const struct findings *findings);
/* If that share is low: what would help. Else NULL. The caller frees it. */
char *findings_stack_advice(const struct findings *findings);
