#include "process/image/ranges.h"

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct address_range *)left)->start,
                   ((const struct address_range *)right)->start);
}

void ranges_merge(range_array *ranges)
{
    ARRAY_SORT(ranges, compare_ranges);
    size_t kept = 0;
    ARRAY_FOR_EACH(range, ranges) {
        struct address_range *last = kept ? &ranges->items[kept - 1] : NULL;
        if (last && range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else if (range->start < range->end)
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

uint64_t ranges_overlap(const range_array *ranges, uint64_t start, uint64_t end)
{
    uint64_t sum = 0;
    for (size_t i = ARRAY_COUNT_UP_TO(ranges, end, start);
         i < ranges->count && ranges->items[i].start < end; i++)
        sum += MIN(end, ranges->items[i].end) - MAX(start, ranges->items[i].start);
    return sum;
}

void ranges_extend(range_array *ranges, struct address_range range)
{
    if (ranges->count > 0 && ARRAY_LAST(ranges)->end == range.start)
        ARRAY_LAST(ranges)->end = range.end;
    else if (range.start < range.end)
        ARRAY_PUSH(ranges, range);
}

void ranges_subtract(range_array *ranges, const range_array *others)
{
    range_array left = {0};
    ARRAY_FOR_EACH(range, ranges) {
        uint64_t start = range->start;
        for (size_t i = ARRAY_COUNT_UP_TO(others, end, start);
             i < others->count && others->items[i].start < range->end; i++) {
            ranges_extend(&left, (struct address_range){start, MAX(start, others->items[i].start)});
            start = MIN(others->items[i].end, range->end);
        }
        ranges_extend(&left, (struct address_range){start, range->end});
    }
    ARRAY_FREE(ranges);
    *ranges = left;
}

bool ranges_cover(const range_array *ranges, const range_array *others)
{
    ARRAY_FOR_EACH(other, others)
        if (ranges_overlap(ranges, other->start, other->end) < other->end - other->start)
            return false;
    return true;
}
