#include "findings/cause/pace.h"

#include "findings/verdict/thresholds.h"

#include <math.h>

enum {
    PACE_POINTS = 256
};

void pace_init(struct pace *pace, const site_row_array *rows, const struct activity *activity)
{
    AUTO_FREE struct history *lives = must_alloc(rows->count, sizeof *lives);
    AUTO_FREE ARRAY(const struct history *) histories = {0};
    for (size_t i = 0; i < rows->count; i++) {
        lives[i] = site_history_while_alive(rows->items[i]->site);
        ARRAY_PUSH(&histories, &lives[i]);
    }
    *pace = (struct pace){activity, history_sum(histories.items, histories.count, PACE_POINTS), 0};

    double longest[2] = {0};
    ARRAY_FOR_EACH(point, &pace->sum.points) {
        point->time = activity_clock(activity, point->time);
        double gap = point > pace->sum.points.items ? (double)(point->time - point[-1].time) : 0;
        longest[1] = fmax(longest[1], fmin(gap, longest[0]));
        longest[0] = fmax(longest[0], gap);
    }
    pace->margin = fmax(longest[1] / 2, 1);
}

void pace_deinit(struct pace *pace)
{
    history_deinit(&pace->sum);
}

struct stretch_of_time {
    double from, to;
};

static struct stretch_of_time whole_time(const struct pace *pace)
{
    return (struct stretch_of_time){(double)pace->sum.points.items[0].time - pace->margin,
                                    (double)ARRAY_LAST(&pace->sum.points)->time + pace->margin};
}

static double held_by(const struct pace *pace, double clock)
{
    return clock < 0 ? 0 : (double)history_held_at(&pace->sum, (nanoseconds)clock).bytes;
}

static double total(const struct pace *pace)
{
    return (double)ARRAY_LAST(&pace->sum.points)->held.bytes;
}

bool pace_is_major(const struct pace *pace, const struct site_row *row)
{
    return (double)row->site->held.bytes >= MAJOR_MEMBER_SHARE * total(pace);
}

/* The time of the row's births, widened to at least `least`. */
static struct stretch_of_time time_of(const struct pace *pace, const struct site_row *row,
                                      double least)
{
    struct stretch_of_time whole = whole_time(pace);
    double from = (double)activity_clock(pace->activity, row->first_birth) - pace->margin;
    double to = (double)activity_clock(pace->activity, row->last_birth) + pace->margin;
    double length = fmax(to - from, least);
    from = fmax(fmin((from + to - length) / 2, whole.to - length), whole.from);
    return (struct stretch_of_time){from, from + length};
}

bool pace_admits(const struct pace *pace, const struct site_row *row)
{
    struct stretch_of_time whole = whole_time(pace);
    double length = whole.to - whole.from;
    bool is_major = pace_is_major(pace, row);
    struct stretch_of_time own = time_of(pace, row, is_major ? 0 : CROWD_TIME_SHARE * length);
    double during = own.to - own.from;
    if (during > (1 - CROWD_TIME_SHARE / 2) * length)
        return true;

    double gain = held_by(pace, own.to) - held_by(pace, own.from);
    double expected = (total(pace) - gain) / (length - during) * during;
    if (!is_major)
        return gain <= CROWD_PACE_FACTOR * expected;
    return gain - (double)row->site->held.bytes / 2 <= expected;
}

bool pace_is_kept_up(const struct pace *pace)
{
    struct stretch_of_time whole = whole_time(pace);
    double third = (whole.to - whole.from) / 3;
    return total(pace) - held_by(pace, whole.to - third) >=
           KEPT_PACE_SHARE * held_by(pace, whole.from + third);
}
