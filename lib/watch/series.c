#include "watch/series.h"

enum {
    HISTORY_POINTS = 256,
    PARTS = 3,
    MAX_DISAGREEMENT = 2 /* as a factor, between the two measures of growth */
};

void series_add(struct series *series, nanoseconds time, uint64_t value)
{
    if (series->count++ == 0)
        series->first = series->least = value;
    series->least = MIN(series->least, value);
    series->most = MAX(series->most, value);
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

/* Floors, unlike averages, are not raised by memory that is taken and soon given back. */
static void find_floors(const struct history *history, struct history_point floors[PARTS])
{
    size_t count = history->points.count;
    for (size_t part = 0; part < PARTS; part++) {
        size_t first = part * count / PARTS;
        floors[part] = history->points.items[first];
        for (size_t i = first; i < (part + 1) * count / PARTS; i++)
            if (history->points.items[i].least_bytes < floors[part].least_bytes)
                floors[part] = history->points.items[i];
    }
}

static double rate_between(uint64_t from, uint64_t to, nanoseconds time)
{
    return ((double)to - (double)from) / to_seconds(time);
}

/* The fit is the more precise, but one peak can pull it anywhere, even below zero. */
static double rate_of_growth(const struct series *series, const struct history_point floors[PARTS])
{
    double of_fit = series->covariation / series->time_spread;
    double of_floors = rate_between(floors[0].least_bytes, floors[PARTS - 1].least_bytes,
                                    floors[PARTS - 1].time - floors[0].time);
    return of_fit > of_floors / MAX_DISAGREEMENT && of_fit < of_floors * MAX_DISAGREEMENT
               ? of_fit
               : of_floors;
}

struct trend series_trend(const struct series *series)
{
    if (series->count < 2)
        return (struct trend){COURSE_UNKNOWN, 0};
    if (series->least == series->most)
        return (struct trend){COURSE_LEVEL, 0};
    struct history_point floors[PARTS];
    find_floors(&series->history, floors);
    if (floors[0].least_bytes < floors[1].least_bytes &&
        floors[1].least_bytes < floors[2].least_bytes)
        return (struct trend){COURSE_GROWING, rate_of_growth(series, floors)};

    double overall =
        rate_between(series->first, series->last,
                     ARRAY_LAST(&series->history.points)->time - series->history.first_time);
    if (!series->has_fallen || floors[2].least_bytes > series->first)
        return (struct trend){COURSE_ROSE, overall};
    return series->last < floors[0].least_bytes ? (struct trend){COURSE_FELL, overall}
                                                : (struct trend){COURSE_VARIES, 0};
}
