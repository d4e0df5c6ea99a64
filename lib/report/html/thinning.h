/* Chooses which points of a scatter to draw when there are too many. An even sample would lose the
 * rare points, which are the ones worth seeing. So points are grouped by series, size and time,
 * small groups are kept whole, and only crowded ones are sampled. */
#pragma once

#include "base/array.h"

struct scatter_point {
    uint64_t x, size;
    uint32_t series;
};

typedef ARRAY(struct scatter_point) scatter_point_array;

/* Keeps at most `limit` points, in their order. `limit` must be at least the number of series. */
void thin_points(scatter_point_array *points, size_t limit);
