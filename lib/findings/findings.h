/* The answer: the tables that every format prints, computed from a finished replay. */
#pragma once

#include "findings/backtrace.h"
#include "findings/suppressions.h"
#include "findings/verdict/verdict.h"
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

    nanoseconds first_birth, last_birth;
    uint64_t processes; /* that hold them */

    struct judgement judgement;
    enum verdict verdict;
    /* The rates are 0 for `bounded` and `one-off`. Each of the three is NAN where unknown. */
    double bytes_per_second, bytes_per_cycle;
    double period;       /* seconds from one rise of a leak to the next, if they are regular */
    const char *runtime; /* whose permanent block this is, such as "stdio buffer"; or NULL */
};

/* All the sites together. A double is NAN where unknown. */
struct growth {
    size_t sites[VERDICT_COUNT]; /* the first sites[VERDICT_LEAK] rows are the leaks */
    struct holding held[VERDICT_COUNT];
    double bytes_per_second, bytes_per_cycle; /* of the leaks */
    uint64_t cycles;                          /* 0 if unknown */
    double rss_bytes;                         /* by how much RSS grew */
    double rss_share;                         /* of that, what the leaks explain; may exceed 1 */
};

/* The top of the first screen, in printable text without markup or line breaks. */
struct headline {
    char *trust;  /* "jq (4711)  10.0 s  48,120 events, none lost, 100% of stacks complete" */
    char *answer; /* "Leaking 7.4 KiB/s from 2 sites: 76 B a cycle. ..." or "Nothing grows. ..." */
    ARRAY(char *) notes; /* hints and caveats, each in whole sentences */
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

struct findings_options {
    uint64_t cycles;                   /* in the window; 0 to count the trace's marks */
    struct suppressions *suppressions; /* may be NULL; its rules are told what they hid */
    bool is_brief;                     /* see struct symbolizer */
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

    struct growth growth;
    const struct suppressions *suppressions; /* or NULL */
    size_t suppressed_sites;
    uint64_t allocations_by_end[STACK_END_COUNT];
};

/* Suppressed blocks leave the ledger's accounts, so every table still adds up to its totals. */
void findings_init(struct findings *findings, struct replay *replay,
                   const struct findings_options *options);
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

/* "7.4 KiB", or "12 handles" for a resource without sizes. */
struct short_text findings_amount(const struct findings *findings, double amount);
/* "7.4 KiB/s", "3 handles/min" */
struct short_text findings_rate(const struct findings *findings, double per_second);
/* Why the site has its verdict: a clause in lower case, without a full stop. The caller frees it.
 */
char *findings_evidence(const struct findings *findings, const struct site_row *row);

void findings_headline(const struct findings *findings, struct headline *headline);
void headline_deinit(struct headline *headline);
