/* The GNU build id that ties a recording to the very files it ran. */
#pragma once

#include "base/compiler.h"

enum {
    BUILD_ID_MAX = 20
}; /* perf keeps no more */

struct build_id {
    uint8_t bytes[BUILD_ID_MAX]; /* padded with zeros */
    uint8_t size;                /* 0 if unknown */
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Ignores padding: old perf versions do not record the size. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_format(const struct build_id *id);
