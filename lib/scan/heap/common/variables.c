#include "scan/heap/common/variables.h"

#define SEARCHED_END (16 * MIB) /* a library's lie at one end of the program's own */

range_array find_variables(const struct process_image *image)
{
    range_array ranges = {0};
    ARRAY_FOR_EACH(region, &image->regions) {
        if (!region->is_writable || region->is_shared ||
            !(region->file || region_may_be_bss(image, region)))
            continue;
        const uint64_t size = MIN(region->end - region->start, SEARCHED_END);
        ARRAY_PUSH(&ranges, (struct address_range){region->start, region->start + size});
        ARRAY_PUSH(&ranges, (struct address_range){region->end - size, region->end});
    }
    ranges_merge(&ranges);
    return ranges;
}
