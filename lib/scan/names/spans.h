/* Without symbols, each pointer in a module's data would be a holder of its own: an array would be
 * thousands, and a tree three. A span is a stretch of such pointers that look like one variable. */
#pragma once

#include "process/image/image.h"

struct unnamed_pointer {
    uint64_t at;
    uint32_t kind;         /* equal for targets that are alike */
    uint64_t untyped_size; /* of a target that is known only by that; else 0 */
};

typedef ARRAY(struct unnamed_pointer) unnamed_pointers;

/* Adds the spans among pointers that are sorted by address. A lone pointer is in none. */
void find_spans(const struct unnamed_pointer *pointers, size_t count, range_array *spans);
