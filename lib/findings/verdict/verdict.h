/* Tells a leak from memory that is merely held. docs/internals/verdicts.md has the rules. */
#pragma once

#include "findings/verdict/curve.h"
#include "heap/accounts.h"

enum verdict {
    VERDICT_UNDECIDED,
    VERDICT_LEAK,
    VERDICT_BOUNDED,
    VERDICT_ONE_OFF,
    VERDICT_COUNT,
};

/* The rule that decided. Each implies one verdict. */
enum reason {
    REASON_NO_TIMES,
    REASON_TOO_FEW,
    REASON_TOO_RECENT,
    REASON_PAUSED,
    REASON_SLOWING,
    REASON_LOSS,
    REASON_REPLACING,
    REASON_SHORT_PROCESSES,
    REASON_ONE_BURST,
    REASON_AWAITS_COLLECTOR,
    REASON_WARMING_UP,
    REASON_UNCONFIRMED,
    REASON_YOUNG_HOLDER,
    REASON_ENDED,
    REASON_FEW_SAMPLES,
    REASON_MEMORY_IS_LEVEL,
    REASON_SURVIVORS_PILE_UP,
    REASON_FLOOR_RISES,
    REASON_BLOCK_GROWS,
    REASON_UNREACHABLE,
    REASON_TURNOVER,
    REASON_FILLED,
    REASON_LEVEL_BETWEEN_SCANS,
    REASON_FOUND_FREE,
    REASON_ONE_EPISODE,
    REASON_ONCE_A_PROCESS,
    REASON_RUNTIME,
    REASON_COUNT,
};

/* What may speak against a curve's own reason. The table in verdict.c says which prevails. */
enum sign {
    SIGN_FOUND_FREE,
    SIGN_JOB,
    SIGN_KEEPS_LOSING,
    SIGN_LEVEL_BETWEEN_SCANS,
    SIGN_UNCONFIRMED,
    SIGN_YOUNG_HOLDER,
    SIGN_SMALL_HOLDER,
    SIGN_GROWS_BETWEEN_SCANS,
    SIGN_MAY_RECUR,
    SIGN_FEW_SAMPLES,
    SIGN_MEMORY_IS_LEVEL,
    SIGN_RUNTIME,
    SIGN_REPLACING,
    SIGN_WARMING_UP,
    SIGN_ONCE_A_PROCESS,
    SIGN_SHORT_PROCESSES,
    SIGN_ONE_BURST,
    SIGN_SCANT,
    SIGN_AWAITS_COLLECTOR,
    SIGN_MISSING_FREES,
    SIGN_COUNT
};

/* What holds for all the sites of a trace. */
struct circumstances {
    const struct activity *activity;
    const struct history *marks;
    uint64_t cycles;         /* as the user counts them, or 0 */
    nanoseconds from, to;    /* the window */
    uint64_t doubtful_frees; /* that may have happened unseen */
    bool has_times, saw_start;
};

struct evidence {
    const struct site *site;
    /* When its old survivors were born: see verdict_horizon. NULL if that does not apply. */
    const struct curve *survivors;
    const struct history *lineage; /* of its largest block that realloc has grown, or NULL */
    uint64_t processes;            /* that hold its blocks */
    nanoseconds births, births_in_one_process; /* from the first survivor's to the last's */
    bool is_pool; /* `site` is the sum of several, and has no points in its history */
};

struct judgement {
    enum reason reason; /* of the first sign in the table, or else of the curve */
    unsigned signs;     /* a bit for each */
    struct climb climb; /* of the curve that decided */
    double
        replaced_share; /* of a leak's growth: left out of the climb, as it replaces older blocks */
};

/* A survivor is old if it has clearly outlived all that its site has freed, and where those went in
 * batches, has been passed over by one. That means that it was born by this time on the active
 * clock. Returns false if the freed blocks lived so long that age says nothing. */
bool verdict_horizon(const struct site *site, const struct activity *activity,
                     nanoseconds *horizon);

/* A pure function of its arguments. */
struct judgement verdict_judge(const struct evidence *evidence,
                               const struct circumstances *circumstances);

/* Adds evidence. No step takes any away, or sets a reason in another way. */
void judgement_note(struct judgement *judgement, enum sign sign);

enum verdict verdict_of(enum reason reason);
/* Whether it grows, but something other than a leak could explain that. */
bool reason_explains_growth(enum reason reason);
/* "undecided", "leak", "bounded" or "one-off". */
const char *verdict_name(enum verdict verdict);
/* For JSON, such as "turnover". */
const char *reason_name(enum reason reason);
