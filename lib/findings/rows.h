/* A site, or part of one, with its verdict; and a finding, which is made of those. */
#pragma once

#include "findings/reach/reach.h"
#include "findings/sampled/estimate.h"
#include "findings/verdict/verdict.h"
#include "stacks/stacks.h"

enum {
    SITE_ID_SIZE = 17
};

struct site_row {
    stack_id stack;
    const struct site *site;
    struct site *unsuppressed; /* owned; `site` if only some of its blocks are suppressed */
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
    struct reach reach;
    struct estimate estimate;

    struct site_split *split; /* owned; NULL unless its parts are members in its place */
    bool is_part;
    uint32_t member;      /* its index among the members */
    uint32_t pool;        /* equal for those that were judged together; below the members' count */
    uint32_t pooled_with; /* how many others those are */
    uint32_t branch;      /* see sampled/branches.h; 0 if it has none */
    uint32_t finding;     /* its index in the list; for a split site, that of its first part */
};

typedef ARRAY(struct site_row *) site_row_array;

enum part {
    PART_KEPT, /* the sizes that the site does not free */
    PART_REST,
    PART_COUNT
};

/* A part's row has the site's id and stack, and only the figures of that part. */
struct site_split {
    struct site_row rows[PART_COUNT];
    struct site sites[PART_COUNT];
};

/* Equal for rows that may be in one finding, because one sentence is true of them all. */
uint64_t site_row_class(const struct site_row *row);
/* For ranking leaks: the part of a rate that is lost, or -1 unless blocks keep being lost. */
double losing_rate(const struct reach *reach, double bytes_per_second);
/* See verdict_horizon. */
bool site_row_has_old_survivor(const struct site_row *row, const struct activity *activity);
void site_row_note(struct site_row *row, enum sign sign);
void site_row_unsplit(struct site_row *row);
void site_row_deinit(struct site_row *row);
/* Adds a block to a part's site. They must come in the order of their births. */
void site_split_add(struct site_split *split, enum part part, nanoseconds birth,
                    struct holding amount, bool has_ended);
/* Given the first part's blocks, makes the curves and the other counts of both. */
void site_split_finish(const struct site *whole, struct site_split *split);
/* Given what the first part holds, makes the other counts of both. The frees are all the rest's. */
void share_out_counts(const struct site *whole, struct site_split *split);

/* A view of the site's history without the fall at the end of the children that held it. */
struct history site_history_while_alive(const struct site *site);

/* One thing to fix: the sites, or the part of a site, that grow for one cause. What does not grow
 * is grouped too, so that each unfreed block is in exactly one finding. */
struct finding {
    char id[SITE_ID_SIZE];
    const struct site_row **members; /* the one that counts most comes first */
    size_t member_count;

    enum verdict verdict;
    struct judgement judgement; /* the first member's, with the growth of them all */
    bool is_suspect;            /* undecided, and it may well be a leak that matters */
    struct holding held;
    struct holding ended; /* the part of `held` that ended with child processes */
    uint64_t allocations, frees, smallest, largest;
    double bytes_per_second, bytes_per_cycle, period; /* as for a site */
    struct reach reach;
    struct estimate estimate;
};

/* Its unfreed blocks that are in the trace. */
static inline uint64_t finding_traced_blocks(const struct finding *finding)
{
    return finding->estimate.samples ?: finding->held.blocks;
}

/* The finding that the row would be by itself. It points to `row`. */
struct finding finding_of_row(const struct site_row **row);
/* Whether it is a suspect that a longer trace could clear or convict. */
bool time_may_decide(const struct finding *finding);
/* Adds a member's figures. */
void finding_add(struct finding *finding, const struct site_row *row);
/* What it held over time. The caller frees it with history_deinit. */
struct history finding_history(const struct finding *finding);
