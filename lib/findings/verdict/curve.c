#include "findings/verdict/curve.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

/* The rises from `first` up to `end`. */
struct part {
    const struct curve *curve;
    const struct activity *activity;
    size_t first, end;
};

struct gaps {
    double longest[3], last;
    size_t after_longest; /* the rise that ends the longest */
};

static double amount(const struct part *part, size_t i)
{
    struct holding gain = part->curve->rises[i].gain;
    return (double)(part->curve->counts_blocks ? gain.blocks : gain.bytes);
}

static double begins(const struct part *part, size_t i)
{
    return (double)activity_clock(part->activity, part->curve->rises[i].first);
}

static double ends(const struct part *part, size_t i)
{
    return (double)activity_clock(part->activity, part->curve->rises[i].last);
}

static double span(const struct part *part)
{
    return ends(part, part->end - 1) - begins(part, part->first);
}

static double brief_time(const struct part *part)
{
    return BRIEF_SHARE * (double)activity_length(part->activity);
}

static struct gaps find_gaps(const struct part *part)
{
    struct gaps gaps = {0};
    for (size_t i = part->first + 1; i < part->end; i++) {
        double gap = gaps.last = begins(part, i) - ends(part, i - 1);
        if (gap > gaps.longest[0])
            gaps.after_longest = i;
        for (size_t rank = 0; rank < COUNT_OF(gaps.longest); rank++) {
            double shorter = fmin(gap, gaps.longest[rank]);
            gaps.longest[rank] = fmax(gap, gaps.longest[rank]);
            gap = shorter;
        }
    }
    return gaps;
}

struct thirds {
    double gain[3];
    size_t later; /* the first rise after the first third */
};

static struct thirds find_thirds_of(const struct part *part, double length)
{
    struct thirds thirds = {.later = part->first};
    double start = begins(part, part->first);
    for (size_t i = part->first; i < part->end; i++) {
        double middle = (begins(part, i) + ends(part, i)) / 2 - start;
        size_t third = middle <= length / 3 ? 0 : middle <= 2 * length / 3 ? 1 : 2;
        thirds.gain[third] += amount(part, i);
        thirds.later += third == 0;
    }
    return thirds;
}

static struct thirds find_thirds(const struct part *part)
{
    return find_thirds_of(part, span(part));
}

static double sum_from(const struct part *part, size_t first)
{
    double sum = 0;
    for (size_t i = first; i < part->end; i++)
        sum += amount(part, i);
    return sum;
}

/* A few late additions to something that has filled up do not make it grow. */
static void drop_stragglers(struct part *part)
{
    while (part->end > 0) {
        struct gaps gaps = find_gaps(part);
        size_t late = gaps.longest[0] > EXCEPTIONAL_GAP_SHARE * span(part)
                          ? MAX(gaps.after_longest, find_thirds(part).later)
                          : find_thirds(part).later;
        if (late == part->end || part->end - late >= MIN_RISES ||
            sum_from(part, late) >= STRAGGLERS_SHARE * sum_from(part, part->first))
            break;
        part->end = late;
    }
}

static void drop_last_trickle(struct part *part)
{
    double allowance =
        fmax(part->curve->noise, LAST_GAINS_SHARE * sum_from(part, find_thirds(part).later));
    while (part->end > part->first && amount(part, part->end - 1) <= allowance)
        allowance -= amount(part, --part->end);
}

/* What came before one exceptional gap is another story, such as start-up at the same site. */
static void drop_prelude(struct part *part)
{
    for (;;) {
        struct gaps gaps = find_gaps(part);
        if (gaps.longest[0] <= EXCEPTIONAL_GAP_SHARE * span(part) ||
            gaps.longest[1] >= ORDINARY_GAP_SHARE * span(part))
            return;
        part->first = gaps.after_longest;
    }
}

static bool is_pattern(const struct part *part)
{
    size_t count = part->end - part->first;
    struct gaps gaps = find_gaps(part);
    double unevenness = part->curve->counts_blocks ? UNEVEN_BLOCKS_FACTOR : UNEVEN_BYTES_FACTOR;
    if (count < MIN_RISES || gaps.longest[0] + gaps.longest[1] >= TWO_GAPS_SHARE * span(part))
        return false;
    return count >= MANY_RISES ||
           (gaps.longest[0] <= unevenness * gaps.longest[2] && span(part) >= SHORTEST_PATTERN);
}

static double work_until(const struct part *part, nanoseconds time)
{
    return (double)history_held_at(&part->activity->work, time).blocks;
}

static double work_during(const struct part *part)
{
    return work_until(part, part->curve->rises[part->end - 1].last) -
           work_until(part, part->curve->rises[part->first].first);
}

/* A heartbeat makes idle time look active, so a long stretch with nearly all the work also counts.
 */
static bool is_lasting(const struct part *part)
{
    return span(part) >= brief_time(part) ||
           (span(part) >= LASTING_SPAN &&
            work_during(part) >= (1 - IDLE_WORK_SHARE) * (double)part->activity->count);
}

static bool is_idle_since(const struct part *part)
{
    /* The rise itself may lie in the bucket after the one that work_until finds. */
    const struct history *work = &part->activity->work;
    size_t next = ARRAY_COUNT_UP_TO(&work->points, time, part->curve->rises[part->end - 1].last);
    double done = (double)work->points.items[MIN(next, work->points.count - 1)].held.blocks;
    return span(part) >= LASTING_SPAN &&
           (double)part->activity->count - done < IDLE_WORK_SHARE * work_during(part);
}

static bool keeps_pace(const double gain[3])
{
    return gain[1] >= KEPT_PACE_SHARE * gain[0] || gain[2] >= KEPT_PACE_SHARE * gain[1];
}

/* A span ends on a rise, which flatters the last third of a sparse floor, such as that of a cache
 * whose last slots fill by chance. So the wait since then counts too, unless it saw a trickle. */
static bool has_died_down(const struct part *part, double wait)
{
    if (part->curve->counts_blocks || part->end < part->curve->count)
        return false;
    struct thirds thirds = find_thirds_of(part, span(part) + wait);
    const double *gain = thirds.gain;
    return !keeps_pace(gain) && gain[2] < DIED_DOWN_SHARE * gain[0];
}

static enum shape shape_of_pace(const struct part *part, double wait)
{
    struct thirds thirds = find_thirds(part);
    const double *gain = thirds.gain;
    /* After a big start, a trickle is a leak only if it is plainly steady. */
    struct part later = {part->curve, part->activity, thirds.later, part->end};
    struct gaps gaps = find_gaps(&later);
    size_t count = later.end - later.first;
    bool is_dense = count >= DENSE_RISES &&
                    (part->curve->counts_blocks || gain[2] >= DENSE_BYTES_SHARE * gain[1]);
    bool is_regular = count >= MIN_RISES &&
                      gaps.longest[0] < REGULAR_GAP_FACTOR * gaps.longest[2] && count < DENSE_RISES;
    bool has_big_start = gain[0] > BIG_START_FACTOR * (gain[1] + gain[2]);
    if ((has_big_start || has_died_down(part, wait)) && !is_dense && !is_regular)
        return SHAPE_STOPPED;
    if (keeps_pace(gain))
        return SHAPE_GROWING;
    if (gain[2] < DIED_DOWN_SHARE * gain[0])
        return SHAPE_STOPPED;
    if (!part->curve->counts_blocks)
        return SHAPE_SLOWING;
    /* Among a few blocks or bursts, such a decline is often chance. */
    bool is_smooth = find_gaps(part).longest[1] < SMOOTH_GAP_SHARE * span(part);
    return is_smooth && gain[0] - gain[2] > DECLINE_SIGMAS * sqrt(gain[0] + gain[2])
               ? SHAPE_SLOWING
               : SHAPE_GROWING;
}

static enum shape shape_of(const struct part *part, double prelude_gap, bool saw_start)
{
    struct gaps gaps = find_gaps(part);
    double rest = (double)part->curve->horizon - ends(part, part->end - 1);
    double expected = fmax(LAST_GAP_FACTOR * gaps.last, USUAL_GAP_FACTOR * gaps.longest[1]);
    bool is_resting = rest > fmax(fmax(expected, PAUSED_REST_SHARE * span(part)), brief_time(part));

    if (!is_lasting(part)) {
        if (!is_resting)
            return rest > brief_time(part) || !is_pattern(part) ? SHAPE_FEW : SHAPE_RECENT;
        return rest < PRELUDE_GAP_FACTOR * prelude_gap ? SHAPE_FEW : SHAPE_STOPPED;
    }
    if (!is_pattern(part))
        return is_resting ? SHAPE_STOPPED : SHAPE_FEW;
    enum shape pace = shape_of_pace(part, fmin(rest, expected));
    if (!is_resting)
        return pace;
    if (pace != SHAPE_GROWING)
        return SHAPE_STOPPED;
    if (is_idle_since(part))
        return saw_start ? SHAPE_PAUSED : SHAPE_GROWING;
    return rest > STOPPED_REST_SHARE * span(part) ? SHAPE_STOPPED : SHAPE_PAUSED;
}

static struct holding sum_of(const struct curve *curve, size_t first, size_t end)
{
    struct holding sum = {0};
    for (size_t i = first; i < end; i++) {
        sum.bytes += curve->rises[i].gain.bytes;
        sum.blocks += curve->rises[i].gain.blocks;
    }
    return sum;
}

/* The last rise of the first step: of the first burst, or of a warm-up. */
static size_t find_first_step(const struct part *part, bool *is_big)
{
    const struct rise *rises = part->curve->rises;
    size_t later = MIN(find_thirds(part).later, part->end - 2);
    uint64_t usual = 0;
    for (size_t i = later; i < part->end; i++)
        usual = MAX(usual, rises[i].gain.bytes);

    size_t step = part->first;
    for (size_t i = part->first; i < later; i++) {
        if (rises[i].gain.bytes / BIG_STEP_HALVES > usual / 2) {
            step = i;
            *is_big = true;
        }
    }
    for (size_t i = step; i < later; i++)
        if (begins(part, i + 1) - ends(part, i) > BURST_GAP_SHARE * span(part))
            return i;
    return step;
}

static void measure(const struct part *part, struct climb *climb)
{
    const struct curve *curve = part->curve;
    size_t step = find_first_step(part, &climb->has_big_step);
    struct holding before = sum_of(curve, 0, step + 1);
    struct holding after = sum_of(curve, step + 1, part->end);
    climb->since = curve->rises[step].last;
    climb->stop = curve->rises[part->end - 1].last;
    climb->gained = (double)after.bytes;
    climb->total = climb->grown = (double)sum_of(curve, 0, curve->count).bytes;
    climb->has_big_step |= part->first > 0;
    climb->blocks = sum_of(curve, part->first, part->end).blocks;
    struct gaps gaps = find_gaps(part);
    climb->is_even = gaps.longest[0] <= EVEN_GAP_FACTOR * gaps.longest[2];

    /* More of the same blocks are the same leak, met at a faster pace. */
    bool is_same_kind =
        curve->counts_blocks && (double)before.bytes * (double)after.blocks <
                                    SAME_KIND_FACTOR * (double)after.bytes * (double)before.blocks;
    if (climb->has_big_step && !is_same_kind) {
        double share = (double)(climb->since - climb->start) / (double)(climb->stop - climb->since);
        climb->grown -= fmax((double)before.bytes - climb->gained * share, 0);
    }
}

struct climb climb_of(const struct curve *curve, const struct activity *activity, bool saw_start)
{
    struct part part = {curve, activity, 0, curve->count};
    drop_stragglers(&part);
    if (part.end > 0)
        drop_last_trickle(&part);
    /* In the shorter span a gap may now be exceptional, and all before it would be a prelude. */
    drop_stragglers(&part);
    if (part.end == 0)
        return (struct climb){.shape = SHAPE_FLAT};

    double longest_gap = find_gaps(&part).longest[0];
    drop_prelude(&part);
    struct climb climb = {
        .shape = shape_of(&part, part.first > 0 ? longest_gap : 0, saw_start),
        .start = curve->rises[part.first].first,
        .stop = curve->rises[part.end - 1].last,
        .rises = part.end - part.first,
    };
    if (climb.shape == SHAPE_GROWING)
        measure(&part, &climb);
    return climb;
}

void climb_scale(struct climb *climb, double share)
{
    climb->gained *= share;
    climb->grown *= share;
    climb->total *= share;
}

/* The least held in each of equal windows. A spike that is shorter than a window disappears. */
static void find_window_floors(const struct history *history, const struct activity *activity,
                               uint64_t floors[FLOOR_WINDOWS])
{
    const struct history_point *point = history->points.items;
    const struct history_point *end = point + history->points.count;
    nanoseconds start = activity_clock(activity, point->time);
    nanoseconds width = (activity_length(activity) - start) / FLOOR_WINDOWS + 1;
    uint64_t level = point->held.bytes;
    for (size_t i = 0; i < FLOOR_WINDOWS; i++) {
        floors[i] = level;
        for (; point < end && activity_clock(activity, point->time) - start < (i + 1) * width;
             point++) {
            floors[i] = MIN(floors[i], point->least_bytes);
            level = point->held.bytes;
        }
    }
}

void curve_of_floor(const struct history *history, const struct activity *activity,
                    struct curve *curve)
{
    *curve = (struct curve){.horizon = activity_length(activity)};
    size_t count = MIN(history->points.count, CURVE_RISES);
    if (count == 0)
        return;

    uint64_t windows[FLOOR_WINDOWS];
    find_window_floors(history, activity, windows);
    uint64_t highest = 0;
    for (size_t i = 0; i < FLOOR_WINDOWS; i++) {
        highest = MAX(highest, windows[i]);
        curve->noise = fmax(curve->noise, FLOOR_NOISE_FACTOR * (double)(highest - windows[i]));
    }

    const struct history_point *points = history->points.items;
    uint64_t floors[CURVE_RISES];
    uint64_t ceiling = UINT64_MAX;
    for (size_t i = count; i-- > 0;) {
        floors[i] = MIN(ceiling, points[i].held.bytes);
        ceiling = MIN(floors[i], points[i].least_bytes);
    }
    /* What came in the last window has not yet had the chance to go. */
    for (size_t i = 0; i < count && floors[i] <= windows[FLOOR_WINDOWS - 1]; i++) {
        uint64_t gain = floors[i] - (i > 0 ? floors[i - 1] : 0);
        nanoseconds first = i > 0 ? points[i].time : history->first_time;
        if (gain > 0)
            curve->rises[curve->count++] = (struct rise){first, points[i].time, {.bytes = gain}};
    }
}
