#include "heap/history.h"

static void widen(struct history *history)
{
    struct history_point *points = history->points.items;
    size_t last = 0;
    history->width_bits++;
    for (size_t i = 1; i < history->points.count; i++) {
        struct history_point point = points[i];
        if ((points[last].time ^ point.time) >> history->width_bits == 0)
            point.least_bytes = MIN(point.least_bytes, points[last].least_bytes);
        else
            last++;
        points[last] = point;
    }
    history->points.count = last + 1;
}

void history_add_point(struct history *history, size_t max_points, struct history_point point)
{
    if (history->points.count == 0)
        history->first_time = point.time;
    ARRAY_PUSH(&history->points, point);
    while (history->points.count >= max_points)
        widen(history);
}

struct holding history_held_at(const struct history *history, nanoseconds time)
{
    size_t count = ARRAY_COUNT_UP_TO(&history->points, time, time);
    return count > 0 ? history->points.items[count - 1].held : (struct holding){0};
}

void history_go_back(struct history *history, struct history_mark mark)
{
    if (mark.is_empty || mark.last.time == 0)
        history->points.count = 0;
    else
        history_cut(history, mark.last.time - 1);
    if (!mark.is_empty)
        ARRAY_PUSH(&history->points, mark.last);
}

void history_cut(struct history *history, nanoseconds time)
{
    history->points.count = ARRAY_COUNT_UP_TO(&history->points, time, time);
}

/* One whose buckets take in all those histories, and as yet has no points. */
static struct history frame_for(const struct history *const *histories, size_t count,
                                size_t max_points)
{
    struct history frame = {.first_time = UINT64_MAX};
    nanoseconds last = 0;
    for (size_t i = 0; i < count; i++) {
        if (histories[i]->points.count == 0)
            continue;
        frame.first_time = MIN(frame.first_time, histories[i]->first_time);
        last = MAX(last, ARRAY_LAST(&histories[i]->points)->time);
    }
    frame.first_time = MIN(frame.first_time, last);
    while ((last >> frame.width_bits) - (frame.first_time >> frame.width_bits) >= max_points)
        frame.width_bits++;
    return frame;
}

struct history history_sum(const struct history *const *histories, size_t count, size_t max_points)
{
    struct history sum = frame_for(histories, count, max_points);
    struct bucket {
        bool is_used;
        nanoseconds time;
        struct holding change; /* modulo 2^64 */
    };
    AUTO_FREE struct bucket *buckets = must_alloc(max_points, sizeof *buckets);
    for (size_t i = 0; i < count; i++) {
        struct holding before = {0};
        ARRAY_FOR_EACH(point, &histories[i]->points) {
            struct bucket *bucket =
                &buckets[(point->time >> sum.width_bits) - (sum.first_time >> sum.width_bits)];
            *bucket =
                (struct bucket){true, MAX(bucket->time, point->time),
                                holding_plus(bucket->change, holding_less(point->held, before))};
            before = point->held;
        }
    }
    struct holding held = {0};
    for (size_t i = 0; i < max_points; i++) {
        held = holding_plus(held, buckets[i].change);
        if (buckets[i].is_used)
            ARRAY_PUSH(&sum.points, (struct history_point){buckets[i].time, held, held.bytes});
    }
    return sum;
}

void history_deinit(struct history *history)
{
    ARRAY_FREE(&history->points);
}
