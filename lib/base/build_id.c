#include "base/build_id.h"

#include <stdio.h>
#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = bytes ? (uint8_t)MIN(size, BUILD_ID_MAX) : 0};
    if (id.size > 0)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text result = {{0}};
    for (size_t i = 0; i < id->size; i++)
        snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
    return result;
}
