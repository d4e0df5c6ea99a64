/* The ways into google/tcmalloc beyond the standard ones. As there, none of them passes through
 * malloc or realloc. Each leaves one block, of a size of its own. */
#include "books.h"

#include <new>

enum class __hot_cold_t : uint8_t {
};
struct sized_block {
    void *block;
    size_t size;
};

static char pool[1 << 24];
static size_t used;

static inline __attribute__((always_inline)) void *take(size_t size)
{
    return pool + (used += (size + 63) / 64 * 64);
}

#define TAKER(type, name, ...)                             \
    __attribute__((noipa)) type name(__VA_ARGS__) noexcept \
    {                                                      \
        return {take(size)};                               \
    }
#define THROWER(name, ...)                         \
    __attribute__((noipa)) void *name(__VA_ARGS__) \
    {                                              \
        return take(size);                         \
    }

using align = std::align_val_t;
using quiet = const std::nothrow_t &;
using heat = __hot_cold_t;

THROWER(operator new, size_t size, heat)
THROWER(operator new, size_t size, align, heat)
THROWER(operator new[], size_t size, align, heat)
TAKER(void *, operator new, size_t size, quiet, heat)
TAKER(void *, operator new[], size_t size, quiet, heat)
TAKER(void *, operator new, size_t size, align, quiet, heat)
TAKER(void *, operator new[], size_t size, align, quiet, heat)

extern "C" {
TAKER(void *, TCMallocInternalMalloc, size_t size)
TAKER(void *, malloc, size_t size)
TAKER(sized_block, alloc_at_least, size_t size)
TAKER(sized_block, aligned_alloc_at_least, size_t, size_t size)
TAKER(sized_block, __size_returning_new_hot_cold, size_t size, heat)
TAKER(sized_block, tcmalloc_size_returning_operator_new_aligned_nothrow, size_t size, align)
TAKER(sized_block, tcmalloc_size_returning_operator_new_hot_cold_nothrow, size_t size, heat)
TAKER(sized_block, tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow, size_t size,
      align, heat)
TAKER(void *, __alloc_token_0_malloc, size_t size)
TAKER(void *, __alloc_token_1_aligned_alloc, size_t, size_t size)
TAKER(void *, __alloc_token_1__ZnwmSt11align_val_t12__hot_cold_t, size_t size, align, heat)
TAKER(void *, __alloc_token_7_malloc, size_t size)

__attribute__((noipa)) void *reallocarray(void *, size_t count, size_t size) noexcept
{
    return take(count * size);
}

__attribute__((noipa)) void free(void *block) noexcept
{
    keep(block);
}
}

static size_t next_size()
{
    static size_t size = 10000;
    book_size(size += 2, 1);
    return size;
}

int main()
{
    const align line{64};
    const heat cold{};
    begin();
    keep(operator new(next_size(), cold));
    keep(operator new(next_size(), line, cold));
    keep(operator new[](next_size(), line, cold));
    keep(operator new(next_size(), std::nothrow, cold));
    keep(operator new[](next_size(), std::nothrow, cold));
    keep(operator new(next_size(), line, std::nothrow, cold));
    keep(operator new[](next_size(), line, std::nothrow, cold));
    alloc_at_least(next_size());
    aligned_alloc_at_least(64, next_size());
    __size_returning_new_hot_cold(next_size(), cold);
    tcmalloc_size_returning_operator_new_aligned_nothrow(next_size(), line);
    tcmalloc_size_returning_operator_new_hot_cold_nothrow(next_size(), cold);
    tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow(next_size(), line, cold);
    __alloc_token_0_malloc(next_size());
    __alloc_token_1_aligned_alloc(64, next_size());
    __alloc_token_1__ZnwmSt11align_val_t12__hot_cold_t(next_size(), line, cold);
    keep(reallocarray(keep(malloc(10001)), 2, next_size() / 2));
    finish();
}
