#include "base/array.h"

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAX(wanted, 2 * *capacity);
    return must_resize(items, *capacity, item_size);
}
