/* Whether a site is a piece of a pool's growth, or something else that came through the same code.
 *
 * A piece fills a hole in the pool's curve, while a cache or a table stands out above its line:
 *
 *     A a a a a a a . . . . . . .        leak   l l l l l l l l l l l l
 *     B . . . . . . b b b b b b b        cache  c c c c . . . . . . . .
 *         one leak                               two things */
#pragma once

#include "findings/findings.h"

/* What the candidates held together, by the active clock. */
struct pace {
    const struct activity *activity;
    struct history sum;
    double margin; /* half a usual gap between rises: each stands for that much on either side */
};

void pace_init(struct pace *pace, const site_row_array *rows, const struct activity *activity);
void pace_deinit(struct pace *pace);

/* Whether the row is large enough to show in the curve. */
bool pace_is_major(const struct pace *pace, const struct site_row *row);
bool pace_admits(const struct pace *pace, const struct site_row *row);
/* Whether the last third of the time gained about as much as the first. */
bool pace_is_kept_up(const struct pace *pace);
