/* The answer as a plain value, and all that a format sees: figures, and no sentences.
 *
 * gather.h computes it. What is too large to copy, the curves and the live blocks, is a read-only
 * view, so findings are good until their replay takes its next event. */
#pragma once

#include "findings/backtrace.h"
#include "findings/summary.h"
#include "findings/suppressions.h"
#include "findings/verdict/verdict.h"

enum {
    SITE_ID_SIZE = 17,
    MAX_TYPE_CANDIDATES = 4
};

struct size_row {
    uint64_t size, allocations;
    struct holding held;
};

struct site_row {
    stack_id stack;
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
    uint32_t finding;    /* its index in the list */
};

/* One thing to fix: the sites, or the part of a site, that grow for one cause. What does not grow
 * is grouped too, so that each unfreed block is in exactly one finding. */
struct finding {
    char id[SITE_ID_SIZE];
    /* The one that counts most comes first. Part of a site has a row of its own, with the site's
     * id and stack and only the figures of that part. */
    const struct site_row **members;
    size_t member_count;

    enum verdict verdict;
    struct judgement judgement;
    bool is_suspect; /* undecided, and it may well be a leak that matters */
    struct holding held;
    struct holding ended; /* the part of `held` that ended with child processes */
    uint64_t allocations, frees, smallest, largest;
    double bytes_per_second, bytes_per_cycle, period; /* as for a site */
};

/* A site that has no row, because all its blocks were freed or suppressed. */
struct cleared_site {
    stack_id stack;
    uint64_t allocations, allocated_bytes;
};

struct process_row {
    int32_t pid, first_tid; /* the pid is 0 in text without that column */
    const char *name;       /* NULL if the trace has none */
};

struct suppressed {
    const struct suppression *rule; /* NULL in the sum of them all */
    size_t sites;
    struct holding held;
};

/* The blocks in question were allocated from `from` on, and held at `to`. */
struct window {
    nanoseconds from, to;
    bool ends_early, ends_at_peak;
};

struct stack_quality {
    uint64_t allocations_by_end[STACK_END_COUNT];
    double complete_share;    /* of the allocations, from 0 to 1 */
    size_t largest_snapshot;  /* 0 if the trace has none */
    uint64_t needed_snapshot; /* to hold every stack that was cut; 0 if the trace cannot tell */
};

/* All the sites together. A double is NAN where unknown. */
struct growth {
    size_t sites[VERDICT_COUNT];    /* the first sites[VERDICT_LEAK] rows are the leaks */
    size_t findings[VERDICT_COUNT]; /* and the first findings[VERDICT_LEAK] of the list */
    struct holding held[VERDICT_COUNT];
    double bytes_per_second, bytes_per_cycle; /* of the leaks */
    uint64_t cycles;                          /* 0 if unknown */
    double rss_bytes;                         /* by how much RSS grew */
    double rss_share;                         /* of that, what the leaks explain; may exceed 1 */
    uint64_t freed_at_the_end; /* the bytes that were held until the program's last moments */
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
    struct resource_kind resource;
    struct trace_summary trace;
    struct window window;
    struct stack_quality stacks;
    struct warnings warnings;
    ARRAY(struct process_row) processes;

    /* Suppressed blocks count as held nowhere, so every table adds up to these totals. */
    struct totals totals;
    struct suppressed suppressed;
    ARRAY(struct suppressed) suppressed_by_rule;

    /* Only those with unfreed blocks, in the order that reports show them. */
    ARRAY(struct size_row) sizes;
    ARRAY(struct site_row) sites;
    ARRAY(uint32_t) row_of_stack; /* NO_ID for a site without one */
    ARRAY(struct cleared_site) cleared_sites;
    /* Leaks, the fastest first; then suspects and then the rest, each with the largest first. */
    ARRAY(struct finding) list;
    ARRAY(const struct site_row *) members; /* the room for those of all findings */
    struct growth growth;

    const struct activity *activity;
    const struct history *timeline, *rss;
    const struct history *marks; /* `blocks` is their count so far */
    const heap_array *heaps;
    struct symbolizer *symbolizer; /* names are looked up only for what is printed */
};

void findings_deinit(struct findings *findings);

/* Visits the unfreed blocks of the sites that have rows, in no order. */
#define FOR_EACH_UNFREED(block, heap, findings) \
    ARRAY_FOR_EACH(heap, (findings)->heaps)     \
        HEAP_FOR_EACH_BLOCK(block, *(heap))     \
            if ((findings)->row_of_stack.items[(block)->site] != NO_ID)

void findings_describe(const struct findings *findings, const struct site_row *row,
                       struct site_description *description);
/* The frames that all its members share. `owner` is the one that it is named after. */
void findings_describe_shared(const struct findings *findings, const struct finding *finding,
                              struct site_description *description);
void site_description_deinit(struct site_description *description);

/* The finding that the row would be by itself. It points to `row`. */
struct finding finding_of_row(const struct site_row **row);
/* Adds a member's figures. */
void finding_add(struct finding *finding, const struct site_row *row);
/* What it held over time. The caller frees it with history_deinit. */
struct history finding_history(const struct finding *finding);

/* Every unfreed block, oldest first. The caller frees the array. */
block_row_array findings_list_blocks(const struct findings *findings);

static inline const struct site_row *findings_site_of(const struct findings *findings,
                                                      const struct block *block)
{
    return &findings->sites.items[findings->row_of_stack.items[block->site]];
}

static inline const struct finding *findings_finding_of(const struct findings *findings,
                                                        const struct block *block)
{
    return &findings->list.items[findings_site_of(findings, block)->finding];
}
