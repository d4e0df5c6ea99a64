#include "watch/series.h"

enum {
    HISTORY_POINTS = 256,
    PARTS = 3
};

void series_add(struct series *series, nanoseconds time, uint64_t value)
{
    if (series->count++ == 0)
        series->first = value;
    series->has_fallen |= value < series->last;
    series->last = value;
    history_record(&series->history, HISTORY_POINTS, time, (struct holding){.bytes = value});

    double time_step = to_seconds(time) - series->mean_time;
    series->mean_time += time_step / (double)series->count;
    series->mean_value += ((double)value - series->mean_value) / (double)series->count;
    series->time_spread += time_step * (to_seconds(time) - series->mean_time);
    series->covariation += time_step * ((double)value - series->mean_value);
}

void series_deinit(struct series *series)
{
    history_deinit(&series->history);
}

double series_per_second(const struct series *series)
{
    return series->time_spread > 0 ? series->covariation / series->time_spread : 0;
}

/* Floors, unlike averages, are not raised by memory that is taken and soon given back. */
static void find_floors(const struct history *history, uint64_t floors[PARTS])
{
    size_t count = history->points.count;
    for (size_t part = 0; part < PARTS; part++) {
        size_t first = part * count / PARTS;
        floors[part] = history->points.items[first].least_bytes;
        for (size_t i = first; i < (part + 1) * count / PARTS; i++)
            floors[part] = MIN(floors[part], history->points.items[i].least_bytes);
    }
}

enum course series_course(const struct series *series)
{
    if (series->count < 2)
        return COURSE_UNKNOWN;
    uint64_t floors[PARTS];
    find_floors(&series->history, floors);
    if (floors[0] < floors[1] && floors[1] < floors[2])
        return COURSE_GROWING;
    if (!series->has_fallen)
        return series->last > series->first ? COURSE_ROSE : COURSE_LEVEL;
    if (floors[2] > series->first)
        return COURSE_ROSE;
    return series->last < floors[0] ? COURSE_FELL : COURSE_VARIES;
}
