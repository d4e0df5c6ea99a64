#include "findings/verdict/verdict.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

static const struct {
    enum verdict verdict;
    const char *name;
} reasons[REASON_COUNT] = {
    [REASON_NO_TIMES] = {VERDICT_UNDECIDED, "no-times"},
    [REASON_TOO_FEW] = {VERDICT_UNDECIDED, "too-few"},
    [REASON_TOO_RECENT] = {VERDICT_UNDECIDED, "too-recent"},
    [REASON_PAUSED] = {VERDICT_UNDECIDED, "paused"},
    [REASON_SLOWING] = {VERDICT_UNDECIDED, "slowing"},
    [REASON_LOSS] = {VERDICT_UNDECIDED, "loss"},
    [REASON_REPLACING] = {VERDICT_UNDECIDED, "replacing"},
    [REASON_SHORT_PROCESSES] = {VERDICT_UNDECIDED, "short-processes"},
    [REASON_ONE_BURST] = {VERDICT_UNDECIDED, "one-burst"},
    [REASON_AWAITS_COLLECTOR] = {VERDICT_UNDECIDED, "awaits-collector"},
    [REASON_WARMING_UP] = {VERDICT_UNDECIDED, "warming-up"},
    [REASON_UNCONFIRMED] = {VERDICT_UNDECIDED, "unconfirmed"},
    [REASON_YOUNG_HOLDER] = {VERDICT_UNDECIDED, "young-holder"},
    [REASON_ENDED] = {VERDICT_UNDECIDED, "ended"},
    [REASON_FEW_SAMPLES] = {VERDICT_UNDECIDED, "few-samples"},
    [REASON_MEMORY_IS_LEVEL] = {VERDICT_UNDECIDED, "memory-is-level"},
    [REASON_SURVIVORS_PILE_UP] = {VERDICT_LEAK, "survivors-pile-up"},
    [REASON_FLOOR_RISES] = {VERDICT_LEAK, "floor-rises"},
    [REASON_BLOCK_GROWS] = {VERDICT_LEAK, "block-grows"},
    [REASON_UNREACHABLE] = {VERDICT_LEAK, "unreachable"},
    [REASON_TURNOVER] = {VERDICT_BOUNDED, "turnover"},
    [REASON_FILLED] = {VERDICT_BOUNDED, "filled"},
    [REASON_LEVEL_BETWEEN_SCANS] = {VERDICT_BOUNDED, "level-between-scans"},
    [REASON_FOUND_FREE] = {VERDICT_BOUNDED, "found-free"},
    [REASON_ONE_EPISODE] = {VERDICT_ONE_OFF, "one-episode"},
    [REASON_ONCE_A_PROCESS] = {VERDICT_ONE_OFF, "once-a-process"},
    [REASON_RUNTIME] = {VERDICT_ONE_OFF, "runtime"},
};

/* The first sign that a site has gives its reason. Scans come before samples, and those before the
 * trace's own doubts. */
static const enum reason reason_of_sign[SIGN_COUNT] = {
    [SIGN_FOUND_FREE] = REASON_FOUND_FREE,
    [SIGN_JOB] = REASON_ENDED,
    [SIGN_KEEPS_LOSING] = REASON_UNREACHABLE,
    [SIGN_LEVEL_BETWEEN_SCANS] = REASON_LEVEL_BETWEEN_SCANS,
    [SIGN_UNCONFIRMED] = REASON_UNCONFIRMED,
    [SIGN_YOUNG_HOLDER] = REASON_YOUNG_HOLDER,
    [SIGN_SMALL_HOLDER] = REASON_TOO_FEW,
    [SIGN_GROWS_BETWEEN_SCANS] = REASON_SURVIVORS_PILE_UP,
    [SIGN_MAY_RECUR] = REASON_TOO_FEW,
    [SIGN_FEW_SAMPLES] = REASON_FEW_SAMPLES,
    [SIGN_MEMORY_IS_LEVEL] = REASON_MEMORY_IS_LEVEL,
    [SIGN_RUNTIME] = REASON_RUNTIME,
    [SIGN_REPLACING] = REASON_REPLACING,
    [SIGN_WARMING_UP] = REASON_WARMING_UP,
    [SIGN_ONCE_A_PROCESS] = REASON_ONCE_A_PROCESS,
    [SIGN_SHORT_PROCESSES] = REASON_SHORT_PROCESSES,
    [SIGN_ONE_BURST] = REASON_ONE_BURST,
    [SIGN_SCANT] = REASON_TOO_FEW,
    [SIGN_AWAITS_COLLECTOR] = REASON_AWAITS_COLLECTOR,
    [SIGN_MISSING_FREES] = REASON_LOSS,
};

void judgement_note(struct judgement *judgement, enum sign sign)
{
    judgement->signs |= 1U << sign;
    judgement->reason = reason_of_sign[__builtin_ctz(judgement->signs)];
}

enum verdict verdict_of(enum reason reason)
{
    return reasons[reason].verdict;
}

bool reason_explains_growth(enum reason reason)
{
    return reason == REASON_LOSS || reason == REASON_REPLACING ||
           reason == REASON_AWAITS_COLLECTOR || reason == REASON_WARMING_UP ||
           reason == REASON_UNCONFIRMED || reason == REASON_LEVEL_BETWEEN_SCANS ||
           reason == REASON_MEMORY_IS_LEVEL || reason == REASON_YOUNG_HOLDER ||
           reason == REASON_ENDED || reason == REASON_FOUND_FREE;
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"undecided", "leak", "bounded", "one-off"};
    return names[verdict];
}

/* What it freed had mostly lain for a while, as garbage does, and more may yet be due. */
static bool is_collected(const struct site *site, const struct activity *activity)
{
    double since = (double)activity_between(activity, site->last_late_free, activity->last);
    double life = (double)site->longest_life;
    return site->late_frees >= MAX(MANY_FREES, site->frees / 2) &&
           life >= GARBAGE_LIFE_SHARE * (double)activity_length(activity) &&
           since <= fmax(RARE_PERIOD, USUAL_GAP_FACTOR * life);
}

bool verdict_horizon(const struct site *site, const struct activity *activity, nanoseconds *horizon)
{
    nanoseconds watched = activity_between(activity, site->history.first_time, activity->last);
    if ((double)site->longest_life > LONGEST_LIFE_SHARE * (double)watched)
        return false;
    *horizon =
        activity_length(activity) - (nanoseconds)(OLD_AGE_FACTOR * (double)site->longest_life);
    if (is_collected(site, activity))
        *horizon = MIN(*horizon, activity_clock(activity, site->last_late_birth));
    return true;
}

/* Where blocks come and go, the bytes drift upwards by chance even after their number has settled.
 * Blocks that themselves get larger are another matter. */
static bool has_settled_count(const struct site *site, const struct activity *activity,
                              const struct climb *climb)
{
    uint64_t most = 0;
    ARRAY_FOR_EACH(point, &site->history.points)
        most = MAX(most, point->held.blocks);
    const struct history_point *fullest = site->history.points.items;
    while (fullest->held.blocks < most - (uint64_t)(FULL_COUNT_SHARE * (double)most))
        fullest++;
    double settled = (double)activity_between(activity, fullest->time, climb->stop);
    double span = (double)activity_between(activity, climb->start, climb->stop);
    double share_then = (double)fullest->held.bytes / (double)site->held.bytes;
    return settled > BRIEF_SHARE * span && share_then > 1 - settled / span / 2 &&
           settled < SETTLED_SHARE * span;
}

static struct climb climb_of_floor(const struct history *history,
                                   const struct circumstances *circumstances)
{
    struct curve curve;
    curve_of_floor(history, circumstances->activity, &curve);
    return climb_of(&curve, circumstances->activity, circumstances->saw_start);
}

static enum reason reason_to_wait(enum shape shape)
{
    return shape == SHAPE_RECENT    ? REASON_TOO_RECENT
           : shape == SHAPE_PAUSED  ? REASON_PAUSED
           : shape == SHAPE_SLOWING ? REASON_SLOWING
                                    : REASON_TOO_FEW;
}

/* It was over in a moment, or the target did not stop for breath until it was. */
static bool is_one_episode(const struct activity *activity, nanoseconds start, nanoseconds stop,
                           uint64_t allocations)
{
    double active = (double)activity_length(activity);
    double length = (double)activity_between(activity, start, stop);
    double rest = (double)activity_between(activity, stop, activity->last);
    return length <= BRIEF_SHARE * active ||
           (length < (double)allocations * BUSY_GAP && rest > BUSY_REST_SHARE * active);
}

/* Whether ordinary turnover could give this climb. One slow block holds up those behind it in a
 * queue, so a few recent survivors that were born within one life are no pattern. */
static bool fits_turnover(const struct site *site, const struct activity *activity,
                          const struct climb *climb)
{
    if (climb->shape == SHAPE_RECENT)
        return site->held.blocks < FEW_SURVIVORS &&
               activity_between(activity, climb->start, climb->stop) <= site->longest_life;
    return climb->shape == SHAPE_FEW || climb->shape == SHAPE_PAUSED;
}

/* For a site that is not seen to grow. */
static enum reason explain_level(const struct site *site, const struct activity *activity,
                                 const struct climb *climb)
{
    nanoseconds last_change = MIN(ARRAY_LAST(&site->history.points)->time, activity->last);
    bool is_recent = (double)activity_between(activity, site->history.first_time, activity->last) <
                     BRIEF_SHARE * (double)activity_length(activity);
    if (is_recent)
        return REASON_TOO_RECENT;
    bool is_turning_over =
        site->frees >= site->held.blocks / HELD_PER_FREE && site->frees >= MANY_FREES;
    if (climb->shape != SHAPE_FLAT && climb->shape != SHAPE_STOPPED &&
        !(is_turning_over && fits_turnover(site, activity, climb)))
        return reason_to_wait(climb->shape);
    if (is_turning_over || site->frees > site->held.blocks + 1)
        return is_one_episode(activity, site->history.first_time, last_change, site->allocations)
                   ? REASON_ONE_EPISODE
                   : REASON_TURNOVER;
    if (climb->shape == SHAPE_FLAT)
        return site->frees > 0 ? REASON_TURNOVER : REASON_TOO_FEW;
    if (is_one_episode(activity, climb->start, climb->stop, site->held.blocks))
        return REASON_ONE_EPISODE;
    return REASON_FILLED;
}

static struct judgement judge_shape(const struct evidence *evidence,
                                    const struct circumstances *circumstances)
{
    const struct site *site = evidence->site;
    struct climb births = {.shape = SHAPE_FLAT};
    if (evidence->survivors)
        births = climb_of(evidence->survivors, circumstances->activity, circumstances->saw_start);
    if (births.shape == SHAPE_GROWING)
        return (struct judgement){REASON_SURVIVORS_PILE_UP, .climb = births};
    if (evidence->is_pool)
        return (struct judgement){reason_to_wait(births.shape), .climb = births};

    if (evidence->lineage) {
        struct climb sizes = climb_of_floor(evidence->lineage, circumstances);
        if (sizes.shape == SHAPE_GROWING)
            return (struct judgement){REASON_BLOCK_GROWS, .climb = sizes};
    }

    /* Where nothing was freed, the survivors have told the whole story, and more exactly. */
    struct climb climb = births;
    if (site->frees > 0 || !evidence->survivors) {
        struct climb floor = climb_of_floor(&site->history, circumstances);
        if (floor.shape == SHAPE_GROWING &&
            has_settled_count(site, circumstances->activity, &floor))
            floor.shape = SHAPE_STOPPED;
        if (floor.shape == SHAPE_GROWING)
            return (struct judgement){
                site->held.blocks == 1 ? REASON_BLOCK_GROWS : REASON_FLOOR_RISES, .climb = floor};
        if (births.shape == SHAPE_FLAT)
            climb = floor;
    }
    return (struct judgement){explain_level(site, circumstances->activity, &climb), .climb = climb};
}

static uint64_t count_between(const struct history *counts, nanoseconds from, nanoseconds to)
{
    return history_held_at(counts, to).blocks - history_held_at(counts, from).blocks;
}

/* Marks, or the user's count of cycles, show repeated work however quick it was. */
static bool spans_cycles(const struct climb *climb, const struct circumstances *circumstances)
{
    return MAX(circumstances->cycles,
               count_between(circumstances->marks, climb->start, climb->stop) + 1) >= MIN_RISES;
}

/* The active clock would stretch one burst in an idle process over the whole trace. */
static bool is_one_burst(const struct climb *climb, const struct circumstances *circumstances)
{
    nanoseconds span = activity_between(circumstances->activity, climb->start, climb->stop);
    uint64_t work = count_between(&circumstances->activity->work, climb->start, climb->stop);
    bool is_brief = span < BURST_SPAN || (span < SHORT_ACTIVITY && span < work * BUSY_GAP);
    return is_brief && circumstances->to - circumstances->from > span + SHORT_ACTIVITY;
}

/* A handful of blocks is what warming up leaves, unless they keep coming or come like clockwork. */
static bool is_scant(const struct climb *climb)
{
    nanoseconds span = climb->stop - climb->start;
    nanoseconds needed = !climb->is_even                     ? FEW_UNEVEN_SPAN
                         : climb->blocks < FEW_SURVIVORS / 2 ? FEW_EVEN_SPAN
                                                             : BURST_SPAN;
    return climb->blocks < FEW_SURVIVORS && span < needed;
}

/* One sweep frees only some of the garbage, so growth must have outlasted several. */
static bool awaits_collector(const struct site *site, const struct activity *activity,
                             const struct climb *climb)
{
    double collecting =
        (double)activity_between(activity, site->first_late_free, site->last_late_free);
    return is_collected(site, activity) &&
           collecting <
               COLLECTING_SHARE * (double)activity_between(activity, climb->start, activity->last);
}

/* Growth that something other than a leak could explain. */
static void note_doubts(struct judgement *judgement, const struct evidence *evidence,
                        const struct circumstances *circumstances)
{
    const struct site *site = evidence->site;
    const struct climb *climb = &judgement->climb;
    const bool lives_are_short =
        evidence->processes > 1 &&
        (double)evidence->births_in_one_process < ONE_PROCESS_SHARE * (double)evidence->births;
    const bool lacks_cycles = !spans_cycles(climb, circumstances);
    const bool adds_blocks = judgement->reason != REASON_BLOCK_GROWS;
    const bool holds[SIGN_COUNT] = {
        [SIGN_ONCE_A_PROCESS] =
            lives_are_short && site->held.blocks < FEW_BLOCKS * evidence->processes,
        [SIGN_SHORT_PROCESSES] = lives_are_short,
        [SIGN_ONE_BURST] = lacks_cycles && is_one_burst(climb, circumstances),
        [SIGN_SCANT] =
            lacks_cycles && judgement->reason == REASON_SURVIVORS_PILE_UP && is_scant(climb),
        [SIGN_AWAITS_COLLECTOR] =
            adds_blocks && awaits_collector(site, circumstances->activity, climb),
        [SIGN_MISSING_FREES] = adds_blocks && (double)circumstances->doubtful_frees >=
                                                  MISSING_FREES_SHARE * (double)site->held.blocks,
    };
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++)
        if (holds[sign])
            judgement_note(judgement, sign);
}

/* What it gained since the last sweep was left out, so it cannot be said to have levelled. Nor does
 * one sweep show turnover, if the site has since outgrown what it held then. */
static bool is_rising_since_sweep(const struct site *site, const struct activity *activity,
                                  enum reason reason)
{
    if (reason != REASON_FILLED && reason != REASON_TURNOVER)
        return false;
    nanoseconds last = ARRAY_LAST(&site->history.points)->time;
    double brief = BRIEF_SHARE * (double)activity_length(activity);
    if (!is_collected(site, activity) || last <= site->last_late_free ||
        (double)activity_between(activity, last, activity->last) >= brief)
        return false;
    bool is_one_sweep =
        (double)activity_between(activity, site->first_late_free, site->last_late_free) < brief;
    uint64_t held_then = history_held_at(&site->history, site->first_late_free - 1).bytes;
    return reason == REASON_FILLED || (is_one_sweep && site->held.bytes > held_then);
}

struct judgement verdict_judge(const struct evidence *evidence,
                               const struct circumstances *circumstances)
{
    if (!circumstances->has_times)
        return (struct judgement){.reason = REASON_NO_TIMES};
    struct judgement judgement = judge_shape(evidence, circumstances);
    if (verdict_of(judgement.reason) == VERDICT_LEAK)
        note_doubts(&judgement, evidence, circumstances);
    else if (is_rising_since_sweep(evidence->site, circumstances->activity, judgement.reason))
        judgement_note(&judgement, SIGN_AWAITS_COLLECTOR);
    return judgement;
}
