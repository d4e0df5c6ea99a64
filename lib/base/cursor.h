/* All binary input is read through a cursor. A read past the end yields zeros and sets `overrun`,
 * which stays set, so a decoder reads a whole structure and checks once. Nothing need be aligned.
 */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const unsigned char *at, *end;
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const unsigned char *start = bytes ? bytes : (const void *)"";
    return (struct cursor){start, start + size, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Steps over `count` items and returns where they start, or NULL if they are not all there. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t item_size)
{
    const unsigned char *start = cursor->at;
    uint64_t size;
    if (UNLIKELY(__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(cursor))) {
        cursor->overrun = true;
        cursor->at = cursor->end;
        return NULL;
    }
    cursor->at += size;
    return start;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_take(cursor, size, 1);
}

static inline void cursor_read(struct cursor *cursor, void *into, size_t size)
{
    const void *bytes = cursor_take(cursor, size, 1);
    if (bytes)
        memcpy(into, bytes, size);
    else
        memset(into, 0, size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    uint8_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_read(cursor, &value, sizeof value);
    return value;
}

/* The next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_take(cursor, size, 1);
    struct cursor slice = cursor_over(bytes, bytes ? size : 0);
    slice.overrun = !bytes;
    return slice;
}

/* A NUL-terminated string; "" on overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const char *text =
        cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1, 1);
    return text ? text : "";
}
