#include "export/thinning.h"

#include "base/intern.h"

#include <stdbool.h>

enum {
    FINEST_SLICE_BITS = 10,
    /* Each step halves the slices of time, and when one is left, the classes of size. */
    COARSEST = FINEST_SLICE_BITS + 7,
};

struct group {
    uint64_t points, seen;
};

struct grouping {
    unsigned coarseness;
    uint64_t least_x, slice_width;
    struct number_set keys;
    ARRAY(struct group) groups;
};

static struct group *find_group(struct grouping *grouping, const struct scatter_point *point)
{
    unsigned time_steps = MIN(grouping->coarseness, FINEST_SLICE_BITS);
    uint64_t slice = (point->x - grouping->least_x) / grouping->slice_width >> time_steps;
    uint64_t size_bits = point->size ? 64 - (uint64_t)__builtin_clzll(point->size) : 0;
    uint64_t size_class = size_bits >> (grouping->coarseness - time_steps);
    uint64_t key = (uint64_t)point->series << 32 | size_class << FINEST_SLICE_BITS | slice;
    return ARRAY_AT_GROWING(&grouping->groups, number_set_intern(&grouping->keys, key));
}

static void clear_groups(struct grouping *grouping)
{
    number_set_deinit(&grouping->keys);
    ARRAY_FREE(&grouping->groups);
}

static bool try_grouping(struct grouping *grouping, const scatter_point_array *points,
                         size_t max_groups)
{
    clear_groups(grouping);
    ARRAY_FOR_EACH(point, points) {
        find_group(grouping, point)->points++;
        if (grouping->groups.count > max_groups && grouping->coarseness < COARSEST)
            return false;
    }
    return true;
}

static void slice_time(struct grouping *grouping, const scatter_point_array *points)
{
    uint64_t most_x = 0;
    grouping->least_x = UINT64_MAX;
    ARRAY_FOR_EACH(point, points) {
        grouping->least_x = MIN(grouping->least_x, point->x);
        most_x = MAX(most_x, point->x);
    }
    grouping->slice_width = ((most_x - grouping->least_x) >> FINEST_SLICE_BITS) + 1;
}

/* The most that each group can keep without passing the limit in all. */
static uint64_t find_quota(const struct grouping *grouping, size_t limit)
{
    uint64_t low = 1;
    for (uint64_t high = limit; low < high;) {
        uint64_t quota = (low + high + 1) / 2;
        uint64_t kept = 0;
        ARRAY_FOR_EACH(group, &grouping->groups)
            kept += MIN(group->points, quota);
        if (kept <= limit)
            low = quota;
        else
            high = quota - 1;
    }
    return low;
}

void thin_points(scatter_point_array *points, size_t limit)
{
    if (points->count <= limit)
        return;
    struct grouping grouping = {0};
    slice_time(&grouping, points);
    while (!try_grouping(&grouping, points, limit / 4))
        grouping.coarseness++;

    uint64_t quota = find_quota(&grouping, limit);
    size_t kept = 0;
    ARRAY_FOR_EACH(point, points) {
        struct group *group = find_group(&grouping, point);
        if (group->points <= quota || group->seen++ * quota % group->points < quota)
            points->items[kept++] = *point;
    }
    points->count = kept;
    clear_groups(&grouping);
}
