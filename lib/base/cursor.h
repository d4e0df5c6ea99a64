/* All binary input is read through a cursor. A read past the end yields zeros and sets `overrun`,
 * which stays set, so a decoder reads a whole structure and checks once. Nothing need be aligned.
 */
#pragma once

#include "base/compiler.h"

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

#define CURSOR_NUMBER(cursor, type)                      \
    ({                                                   \
        type number_;                                    \
        cursor_read((cursor), &number_, sizeof number_); \
        number_;                                         \
    })
#define cursor_u8(cursor) CURSOR_NUMBER(cursor, uint8_t)
#define cursor_u16(cursor) CURSOR_NUMBER(cursor, uint16_t)
#define cursor_u32(cursor) CURSOR_NUMBER(cursor, uint32_t)
#define cursor_u64(cursor) CURSOR_NUMBER(cursor, uint64_t)

/* The number at that distance, without moving. */
static inline uint64_t cursor_u64_at(struct cursor cursor, uint64_t offset)
{
    cursor_skip(&cursor, offset);
    return cursor_u64(&cursor);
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
