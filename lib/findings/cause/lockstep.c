/* Where the program waits between runs, the blocks of one run are far nearer to each other than to
 * those of the next. Where it never waits, only a fixed delay and some order can tell:
 *
 *     ab      ab      ab      ab        near each other
 *     aabaabaabaabaabaabaabaabaab       in a fixed order
 *     abaaababaabaaaabababaabaaab       never b without a
 *     a   b a     a b   a  b  a         none of these: two timers
 *     aababbaaabababbbaabaabbbaba       nor this: two kinds of request */
#include "findings/cause/lockstep.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

enum {
    MAX_RUNS = 512
};

typedef ARRAY(uint64_t) sample_array;

/* For each run of the rarer blocks. */
struct samples {
    sample_array distances; /* to the nearest of the others */
    sample_array delays;    /* since the one before */
    sample_array between;   /* how many others came since the last run */
    sample_array lengths;
};

static void samples_deinit(struct samples *samples)
{
    ARRAY_FREE(&samples->distances);
    ARRAY_FREE(&samples->delays);
    ARRAY_FREE(&samples->between);
    ARRAY_FREE(&samples->lengths);
}

static void take_samples(const struct births *rarer, const struct births *other,
                         struct samples *samples)
{
    const nanoseconds *others = other->times.items;
    size_t before = 0;
    for (size_t i = 0; i < rarer->times.count && samples->delays.count < MAX_RUNS; i++) {
        nanoseconds time = rarer->times.items[i];
        if (time < other->since)
            continue;
        size_t previous = before;
        while (before < other->times.count && others[before] <= time)
            before++;
        nanoseconds delay = before > 0 ? time - others[before - 1] : UINT64_MAX;
        nanoseconds wait = before < other->times.count ? others[before] - time : UINT64_MAX;
        ARRAY_PUSH(&samples->distances, MIN(delay, wait));
        if (before > previous) {
            ARRAY_PUSH(&samples->delays, delay);
            ARRAY_PUSH(&samples->between, before - previous);
            ARRAY_PUSH(&samples->lengths, 0);
        }
        if (before > 0)
            ++*ARRAY_LAST(&samples->lengths);
    }
    ARRAY_SORT(&samples->distances, compare_times);
    ARRAY_SORT(&samples->delays, compare_times);
    ARRAY_SORT(&samples->between, compare_times);
    ARRAY_SORT(&samples->lengths, compare_times);
}

static double quartile(const sample_array *sorted, size_t which)
{
    size_t position = sorted->count * which / 4;
    return (double)sorted->items[position];
}

static bool is_constant(const sample_array *sorted, double share)
{
    return sorted->count >= MANY_RISES &&
           quartile(sorted, 3) - quartile(sorted, 1) <= share * quartile(sorted, 2);
}

/* If they came independently, two runs would now and then follow each other, and look like one. */
static bool never_comes_alone(const struct samples *samples)
{
    double runs = (double)samples->lengths.count;
    double others = 0;
    double doubled = 0;
    ARRAY_FOR_EACH(count, &samples->between)
        others += (double)*count;
    ARRAY_FOR_EACH(length, &samples->lengths)
        doubled += (double)*length >= 2 * quartile(&samples->lengths, 2);
    double expected = runs * runs / (runs + others);
    return expected >= TELLING_COUNT && doubled <= SPARED_SHARE * expected;
}

/* How far a random moment is from the nearest birth. The longest gap may be a pause of all work. */
static double distance_by_chance(const struct births *births)
{
    double sum = 0, squares = 0, longest = 0;
    for (size_t i = 1; i < births->times.count; i++) {
        double gap = (double)(births->times.items[i] - births->times.items[i - 1]);
        sum += gap;
        squares += gap * gap;
        longest = fmax(longest, gap);
    }
    return sum > longest ? (squares - longest * longest) / (sum - longest) / 4 : sum / 4;
}

bool are_in_lockstep(const struct births *rarer, const struct births *other)
{
    CLEANUP(samples_deinit) struct samples samples = {0};
    take_samples(rarer, other, &samples);
    if (samples.distances.count == 0 || other->times.count == 0)
        return false;
    double distance = quartile(&samples.distances, 3);
    if (distance <= NEAR_BIRTHS_SHARE * distance_by_chance(other))
        return true;
    bool is_one_burst = *ARRAY_LAST(&other->times) - other->times.items[0] < BURST_SPAN;
    return distance <= LONGEST_STEP &&
           (is_one_burst ||
            (is_constant(&samples.delays, DELAY_SPREAD_SHARE) &&
             (is_constant(&samples.between, ORDER_SPREAD_SHARE) || never_comes_alone(&samples))));
}
