#include "watch/trend.h"

enum {
    HISTORY_POINTS = 256,
    PARTS = 3
};

void trend_add(struct trend *trend, nanoseconds time, uint64_t value)
{
    if (trend->count++ == 0)
        trend->first = value;
    trend->has_fallen |= value < trend->last;
    trend->last = value;
    history_record(&trend->history, HISTORY_POINTS, time, (struct holding){.bytes = value});

    double time_step = to_seconds(time) - trend->mean_time;
    trend->mean_time += time_step / (double)trend->count;
    trend->mean_value += ((double)value - trend->mean_value) / (double)trend->count;
    trend->time_spread += time_step * (to_seconds(time) - trend->mean_time);
    trend->covariation += time_step * ((double)value - trend->mean_value);
}

void trend_deinit(struct trend *trend)
{
    history_deinit(&trend->history);
}

double trend_per_second(const struct trend *trend)
{
    return trend->time_spread > 0 ? trend->covariation / trend->time_spread : 0;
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

enum course trend_course(const struct trend *trend)
{
    if (trend->count < 2)
        return COURSE_UNKNOWN;
    uint64_t floors[PARTS];
    find_floors(&trend->history, floors);
    if (floors[0] < floors[1] && floors[1] < floors[2])
        return COURSE_GROWING;
    if (!trend->has_fallen)
        return trend->last > trend->first ? COURSE_ROSE : COURSE_LEVEL;
    if (floors[2] > trend->first)
        return COURSE_ROSE;
    return trend->last < floors[0] ? COURSE_FELL : COURSE_VARIES;
}
