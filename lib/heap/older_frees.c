#include "heap/older_frees.h"

enum {
    POINTS = 128
};

void older_frees_add(older_frees *frees, uint64_t chunk, nanoseconds time)
{
    struct history *history = ARRAY_AT_GROWING(frees, size_class_of(chunk));
    struct holding so_far = history_mark(history).last.held;
    history_record(history, POINTS, time, holding_plus(so_far, (struct holding){chunk, 1}));
}

void older_frees_retract(older_frees *frees, uint64_t chunk, nanoseconds time)
{
    struct history *history = ARRAY_AT_GROWING(frees, size_class_of(chunk));
    struct history_point *points = history->points.items;
    for (size_t i = history->points.count; i-- > 0 && points[i].time >= time;)
        if (points[i].held.blocks > 0 && points[i].held.bytes >= chunk)
            points[i].held = holding_less(points[i].held, (struct holding){chunk, 1});
}

void older_frees_deinit(older_frees *frees)
{
    ARRAY_FREE_EACH(history, frees, history_deinit(history));
}
