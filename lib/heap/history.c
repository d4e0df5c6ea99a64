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

void history_deinit(struct history *history)
{
    ARRAY_FREE(&history->points);
}
