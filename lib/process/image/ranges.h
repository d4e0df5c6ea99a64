/* Sets of addresses. */
#pragma once

#include "base/array.h"

struct address_range {
    uint64_t start, end;
};

typedef ARRAY(struct address_range) range_array;

/* Makes them sorted and disjoint, as the others need them. */
void ranges_merge(range_array *ranges);
/* How many bytes from `start` to `end` lie in them. */
uint64_t ranges_overlap(const range_array *ranges, uint64_t start, uint64_t end);

/* Adds one, or lengthens the last if it ends there. They need not be in order. */
void ranges_extend(range_array *ranges, struct address_range range);
void ranges_subtract(range_array *ranges, const range_array *others);

bool ranges_cover(const range_array *ranges, const range_array *others);

/* The end of the one that has the address; 0 if none has. */
static inline uint64_t ranges_end_around(const range_array *ranges, uint64_t address)
{
    const size_t before = ARRAY_COUNT_UP_TO(ranges, start, address);
    return before > 0 && address < ranges->items[before - 1].end ? ranges->items[before - 1].end
                                                                 : 0;
}

static inline bool ranges_hold(const range_array *ranges, uint64_t address)
{
    return ranges_end_around(ranges, address) != 0;
}
