/* A growable array of any type. All zeros is an empty one; growing it moves its items.
 * The pointer comes first, so AUTO_FREE frees a local array as it does a string. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define ARRAY(type)              \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

#define ARRAY_ITEM_SIZE(array) sizeof(__typeof__(*(array)->items))

#define ARRAY_RESERVE(array, wanted) \
    ((array)->items =                \
         array_reserve((array)->items, &(array)->capacity, (wanted), ARRAY_ITEM_SIZE(array)))

/* Appends a value and yields its address. */
#define ARRAY_PUSH(array, ...)                               \
    ({                                                       \
        __typeof__(*(array)->items) pushed_ = (__VA_ARGS__); \
        ARRAY_RESERVE((array), (array)->count + 1);          \
        (array)->items[(array)->count] = pushed_;            \
        &(array)->items[(array)->count++];                   \
    })

#define ARRAY_APPEND(array, values, value_count)                                                \
    do {                                                                                        \
        size_t added_ = (value_count);                                                          \
        ARRAY_RESERVE((array), (array)->count + added_ + 1);                                    \
        if (added_ > 0)                                                                         \
            memcpy((array)->items + (array)->count, (values), added_ * ARRAY_ITEM_SIZE(array)); \
        (array)->count += added_;                                                               \
    } while (0)

/* The address of an item, after growing the array with zeroed items to hold it. */
#define ARRAY_AT_GROWING(array, index)                                      \
    ({                                                                      \
        size_t index_ = (index);                                            \
        if (UNLIKELY(index_ >= (array)->count)) {                           \
            ARRAY_RESERVE((array), index_ + 1);                             \
            memset((array)->items + (array)->count, 0,                      \
                   (index_ + 1 - (array)->count) * ARRAY_ITEM_SIZE(array)); \
            (array)->count = index_ + 1;                                    \
        }                                                                   \
        &(array)->items[index_];                                            \
    })

/* Replaces `removed` items at `index` with `added` uninitialized ones. */
#define ARRAY_SPLICE(array, index, removed, added)                       \
    do {                                                                 \
        size_t at_ = (index), out_ = (removed), in_ = (added);           \
        ARRAY_RESERVE((array), (array)->count + in_ + 1);                \
        memmove((array)->items + at_ + in_, (array)->items + at_ + out_, \
                ((array)->count - at_ - out_) * ARRAY_ITEM_SIZE(array)); \
        (array)->count = (array)->count + in_ - out_;                    \
    } while (0)

/* The last item takes the place of the one removed. */
#define ARRAY_REMOVE_UNORDERED(array, index) \
    ((void)((array)->items[index] = (array)->items[--(array)->count]))

#define ARRAY_LAST(array) (&(array)->items[(array)->count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared. */
#define ARRAY_FOR_EACH(item, array) \
    for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define ARRAY_SORT(array, compare)                                                    \
    do {                                                                              \
        if ((array)->count > 1)                                                       \
            qsort((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), (compare)); \
    } while (0)

/* In an array sorted by `member`, how many items have a member that is at most `key`. */
#define ARRAY_COUNT_UP_TO(array, member, key)            \
    ({                                                   \
        size_t low_ = 0, high_ = (array)->count;         \
        while (low_ < high_) {                           \
            size_t middle_ = low_ + (high_ - low_) / 2;  \
            if ((array)->items[middle_].member <= (key)) \
                low_ = middle_ + 1;                      \
            else                                         \
                high_ = middle_;                         \
        }                                                \
        low_;                                            \
    })

/* Keeps, in order, the items for which the condition holds. */
#define ARRAY_KEEP_IF(item, array, condition)      \
    do {                                           \
        size_t kept_ = 0;                          \
        ARRAY_FOR_EACH(item, array)                \
            if (condition)                         \
                (array)->items[kept_++] = *(item); \
        (array)->count = kept_;                    \
    } while (0)

#define ARRAY_FREE(array) \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

/* For items that own something: `release` is an expression of `item`. */
#define ARRAY_FREE_EACH(item, array, release) \
    do {                                      \
        ARRAY_FOR_EACH(item, array)           \
            (release);                        \
        ARRAY_FREE(array);                    \
    } while (0)

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) NEVER_NULL;

static inline void *array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    return items && wanted <= *capacity ? items : array_grow(items, capacity, wanted, item_size);
}

typedef ARRAY(unsigned char) byte_array;
