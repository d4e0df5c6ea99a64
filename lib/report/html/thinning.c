#include "report/html/thinning.h"

#include "base/intern.h"

enum {
    FINEST_SLICE_BITS = 10,
    /* Each step halves the slices of time, and when one is left, the classes of size. */
    COARSEST = FINEST_SLICE_BITS + 7,
};

struct point_group {
    uint64_t points, quota; /* both count down as the points are visited */
};

struct grouping {
    unsigned coarseness;
    uint64_t least_x, slice_width;
    struct number_set keys;
    ARRAY(struct point_group) groups;
};

static struct point_group *find_group(struct grouping *grouping, const struct scatter_point *point)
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

/* `share` of the group, or `least` points if that is more. */
static uint64_t quota_of(const struct point_group *group, double share, uint64_t least)
{
    uint64_t proportional = (uint64_t)(share * (double)group->points);
    return MIN(group->points, MAX(proportional, least));
}

/* Half of the room goes by size, so that a dense place still looks dense. The rest raises the
 * least that any group keeps as far as it can. */
static void set_quotas(struct grouping *grouping, size_t total, size_t limit)
{
    double share = (double)(limit - grouping->groups.count) / 2 / (double)total;
    uint64_t low = 1;
    for (uint64_t high = limit; low < high;) {
        uint64_t least = (low + high + 1) / 2;
        uint64_t kept = 0;
        ARRAY_FOR_EACH(group, &grouping->groups)
            kept += quota_of(group, share, least);
        if (kept <= limit)
            low = least;
        else
            high = least - 1;
    }
    ARRAY_FOR_EACH(group, &grouping->groups)
        group->quota = quota_of(group, share, low);
}

/* Fills the quota exactly, as if by chance: keeping every Nth point would draw a period that the
 * trace does not have. */
static bool draw_lot(struct point_group *group, uint64_t index)
{
    bool is_kept = hash_mix(hash_mix(0, index), index) % group->points-- < group->quota;
    group->quota -= is_kept;
    return is_kept;
}

void thin_points(scatter_point_array *points, size_t limit)
{
    if (points->count <= limit)
        return;
    struct grouping grouping = {0};
    slice_time(&grouping, points);
    while (!try_grouping(&grouping, points, limit / 4))
        grouping.coarseness++;
    set_quotas(&grouping, points->count, limit);

    ARRAY_KEEP_IF(point, points,
                  draw_lot(find_group(&grouping, point), (uint64_t)(point - points->items)));
    clear_groups(&grouping);
}
