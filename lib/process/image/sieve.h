/* Finds the words that may be pointers, and those that are text, by vector instructions. A pointer
 * may have a tag at either end, be shifted left, lie unaligned, or be mixed by setjmp. */
#pragma once

#include "process/image/packed.h"
#include "process/image/ranges.h"

/* A process has more only if it asks, and no allocator does. */
#define HIGHEST_ADDRESS (UINT64_C(1) << 48)
/* From here on an address has so many bits that few plain numbers look like one. */
#define HIGH_ADDRESS (UINT64_C(1) << 40)

/* On x86-64, setjmp mixes a stack pointer with the word at this distance from the thread pointer,
 * and rotates it to the left. */
#define JUMP_GUARD_OFFSET 0x30
#define JUMP_GUARD_ROTATION 17

/* The numbers from `first` to `first + span`, which may wrap round. */
struct key_range {
    uint32_t first, span;
    bool exists;
};

struct sieve {
    uint64_t address_mask;         /* takes a tag off a pointer */
    struct key_range mapped[3];    /* by bits 16 to 47 */
    struct key_range fractions[3]; /* of high addresses, by the bits after their highest one */
    struct key_range top_bytes[2]; /* likewise, by bits 40 to 47 */
    struct key_range mixed;        /* the low bits of what setjmp stores */
    struct address_range low;      /* all other addresses */
};

/* The mappings are sorted. `jump_guard` is 0 if unknown. */
void sieve_init(struct sieve *sieve, const range_array *mappings, uint64_t jump_guard);
/* Whether it would keep this plain address. */
bool sieve_passes(const struct sieve *sieve, uint64_t address);
/* Sets `kept` and `text`. */
void sieve_part(const struct sieve *sieve, struct raw_part *raw);
