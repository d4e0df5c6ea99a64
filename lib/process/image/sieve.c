#include "process/image/sieve.h"

#include "arch/vectors.h"

#define ADDRESS_BITS 47 /* unless a process has more; the rest of a word may be a tag */
#define LOW_HALF UINT64_C(0xffffffff)
#define PAIR_WORDS (2 * VECTOR_WORDS)
#define NOT_TOP_BYTE UINT64_C(0xffff00ffffffffff) /* of an aligned address */

/* Fills `hulls` with that many ranges that cover the given ones, by leaving out the widest gaps.
 * Those that are not needed stay empty. */
static void cover(const range_array *ranges, struct address_range *hulls, size_t count)
{
    memset(hulls, 0, count * sizeof *hulls);
    if (ranges->count == 0)
        return;
    hulls[0] = (struct address_range){ranges->items[0].start, ARRAY_LAST(ranges)->end};
    for (size_t made = 1; made < count; made++) {
        struct address_range widest = {0};
        struct address_range *cut = NULL;
        for (size_t i = 1; i < ranges->count; i++) {
            const struct address_range gap = {ranges->items[i - 1].end, ranges->items[i].start};
            for (struct address_range *hull = hulls; hull < hulls + made; hull++) {
                if (hull->start < gap.start && gap.end < hull->end &&
                    gap.end - gap.start > widest.end - widest.start) {
                    widest = gap;
                    cut = hull;
                }
            }
        }
        if (!cut)
            return;
        hulls[made] = (struct address_range){widest.end, cut->end};
        cut->end = widest.start;
    }
}

static struct key_range keys_of(struct address_range range, unsigned shift)
{
    const uint32_t first = (uint32_t)(range.start >> shift);
    return (struct key_range){first, (uint32_t)(range.end >> shift) - first, range.end > 0};
}

/* The sieve sees only the bits of a word from the 33rd on, and rounds them to a float's. */
static struct key_range fractions_of(struct address_range range)
{
    if (range.end == 0)
        return (struct key_range){0};
    const int zeros = __builtin_clzll(range.end);
    if (zeros != __builtin_clzll(range.start))
        return (struct key_range){0, UINT32_MAX - 1, true};
    const uint32_t slack = UINT32_C(2) << (zeros + 1);
    const struct key_range exact =
        keys_of((struct address_range){range.start << zeros << 1, range.end << zeros << 1}, 32);
    return (struct key_range){
        exact.first - slack, (uint32_t)MIN(exact.span + UINT64_C(2) * slack, UINT32_MAX - 1), true};
}

void sieve_init(struct sieve *sieve, const range_array *mappings, uint64_t jump_guard)
{
    *sieve = (struct sieve){
        .address_mask = (UINT64_C(1) << ADDRESS_BITS) - 1,
        .mixed = {(uint32_t)(jump_guard >> (64 - JUMP_GUARD_ROTATION)), 0, jump_guard != 0}};
    AUTO_FREE range_array all = {0};
    AUTO_FREE range_array high = {0};
    ARRAY_FOR_EACH(mapping, mappings) {
        if (mapping->end >= HIGHEST_ADDRESS)
            break;
        ARRAY_PUSH(&all, *mapping);
        if (mapping->end > HIGH_ADDRESS)
            ARRAY_PUSH(&high,
                       (struct address_range){MAX(mapping->start, HIGH_ADDRESS), mapping->end});
        if (mapping->start < HIGH_ADDRESS)
            sieve->low =
                (struct address_range){all.items[0].start, MIN(mapping->end, HIGH_ADDRESS)};
        if (mapping->end > sieve->address_mask)
            sieve->address_mask = HIGHEST_ADDRESS - 1;
    }
    struct address_range hulls[COUNT_OF(sieve->mapped)];
    cover(&all, hulls, COUNT_OF(sieve->mapped));
    for (size_t i = 0; i < COUNT_OF(sieve->mapped); i++)
        sieve->mapped[i] = keys_of(hulls[i], 16);
    cover(&high, hulls, COUNT_OF(sieve->fractions));
    for (size_t i = 0; i < COUNT_OF(sieve->fractions); i++)
        sieve->fractions[i] = fractions_of(hulls[i]);
    cover(&high, hulls, COUNT_OF(sieve->top_bytes));
    for (size_t i = 0; i < COUNT_OF(sieve->top_bytes); i++)
        sieve->top_bytes[i] = keys_of(hulls[i], 40);
}

bool sieve_passes(const struct sieve *sieve, uint64_t address)
{
    for (const struct key_range *keys = sieve->mapped;
         keys < sieve->mapped + COUNT_OF(sieve->mapped); keys++)
        if (keys->exists && (uint32_t)(address >> 16) - keys->first <= keys->span)
            return true;
    return false;
}

/* There is only a signed comparison, so a key is moved until its range begins with the least
 * number.
 */
struct key_test {
    uint32_t move;
    int32_t limit;
};

static struct key_test test_for(struct key_range range, unsigned bits)
{
    const int64_t least = -(INT64_C(1) << (bits - 1));
    const int64_t limit = least + (range.exists ? range.span + INT64_C(1) : 0);
    return (struct key_test){(uint32_t)least - range.first, (int32_t)MIN(limit, -least - 1)};
}

struct sieving {
    struct raw_part *raw;
    uint32_t key_mask, mixed;
    struct key_test mapped[3], fractions[3], top_bytes[2];
    struct address_range low;
};

static ALWAYS_INLINE signed_half_vector halves_pass(half_vector keys, struct key_test test)
{
    return (signed_half_vector)(keys + test.move) < test.limit;
}

static ALWAYS_INLINE signed_byte_vector bytes_pass(byte_vector keys, struct key_test test)
{
    return (signed_byte_vector)(keys + (uint8_t)test.move) < (int8_t)test.limit;
}

/* The low half of each lane is from the first vector's word, and the high half from the second's.
 */
static ALWAYS_INLINE half_vector halves_at(word_vector first, word_vector second, unsigned shift)
{
    return (half_vector)((first >> shift & LOW_HALF) | (second << (32 - shift) & ~LOW_HALF));
}

/* To make a number a float shifts it until its highest bit is in one place, whatever it was. */
static ALWAYS_INLINE signed_half_vector may_be_shifted(const struct sieving *sieving,
                                                       half_vector high)
{
    const signed_half_vector top = (signed_half_vector)(high >> 1);
    const half_vector fraction = (half_vector) __builtin_convertvector(top, float_vector) << 9;
    return (halves_pass(fraction, sieving->fractions[0]) |
            halves_pass(fraction, sieving->fractions[1]) |
            halves_pass(fraction, sieving->fractions[2])) &
           (top >= (int32_t)(HIGH_ADDRESS >> 32));
}

static ALWAYS_INLINE word_vector may_be_aligned(const struct sieving *sieving, word_vector first,
                                                word_vector second)
{
    const half_vector key = halves_at(first, second, 16) & sieving->key_mask;
    const half_vector low = halves_at(first, second, 0) & ((1U << JUMP_GUARD_ROTATION) - 1);
    return (word_vector)(halves_pass(key, sieving->mapped[0]) |
                         halves_pass(key, sieving->mapped[1]) |
                         halves_pass(key, sieving->mapped[2]) | (low == sieving->mixed) |
                         may_be_shifted(sieving, halves_at(first, second, 32)));
}

/* The bytes that could be the highest of an unaligned high address: two zeros follow them. */
static ALWAYS_INLINE word_vector may_end_unaligned(const struct sieving *sieving,
                                                   const uint64_t *words)
{
    const byte_vector top = (byte_vector)load_words(words, 0);
    const byte_vector above = (byte_vector)(load_words(words, 1) | load_words(words, 2));
    return (word_vector)((bytes_pass(top, sieving->top_bytes[0]) |
                          bytes_pass(top, sieving->top_bytes[1])) &
                         (above == 0));
}

static ALWAYS_INLINE word_vector is_text(word_vector words)
{
    const byte_vector bytes = (byte_vector)words;
    const signed_byte_vector is_plain = ((signed_byte_vector)(bytes + 1) > ' ') | (bytes == '\n');
    return (word_vector)((word_vector)is_plain == UINT64_MAX);
}

static ALWAYS_INLINE uint64_t find_unaligned(const struct sieving *sieving, const uint64_t *words)
{
    word_vector found = {0};
    for (unsigned i = 0; i < MASK_WORDS; i += VECTOR_WORDS)
        found |= (word_vector)((may_end_unaligned(sieving, words + i) & NOT_TOP_BYTE) != 0) &
                 lane_bits() << i;
    return join_lanes(found);
}

static ALWAYS_INLINE void sieve_mask(const struct sieving *sieving, size_t mask)
{
    struct raw_part *raw = sieving->raw;
    const uint64_t *words = &raw->words[mask * MASK_WORDS];
    const word_vector pair_bits = lane_bits() | lane_bits() << (32 + VECTOR_WORDS);
    word_vector aligned[2] = {0};
    word_vector text = {0};
    word_vector unaligned = {0};
#pragma GCC unroll 16
    for (unsigned i = 0; i < MASK_WORDS; i += PAIR_WORDS) {
        const word_vector first = load_words(words + i, 0);
        const word_vector second = load_words(words + i + VECTOR_WORDS, 0);
        aligned[i / 32] |= may_be_aligned(sieving, first, second) & pair_bits << i % 32;
        text |= (is_text(first) & lane_bits() << i) |
                (is_text(second) & lane_bits() << (i + VECTOR_WORDS));
        unaligned |= may_end_unaligned(sieving, words + i) |
                     may_end_unaligned(sieving, words + i + VECTOR_WORDS);
    }
    raw->kept[mask] = join_lanes((word_vector)(halves_at(aligned[0], aligned[1], 0) |
                                               halves_at(aligned[0], aligned[1], 32)));
    raw->text[mask] = join_lanes(text);
    if (UNLIKELY(join_lanes(unaligned) & NOT_TOP_BYTE)) {
        const uint64_t ends = find_unaligned(sieving, words);
        raw->kept[mask] |= ends | ends >> 1;
        raw->kept[mask - (mask > 0)] |= ends << (MASK_WORDS - 1);
    }
}

static ALWAYS_INLINE word_vector is_low(const struct sieving *sieving, word_vector words)
{
    const uint64_t sign = UINT64_C(1) << 63;
    return (word_vector)((signed_word_vector)(words + (sign - sieving->low.start)) <
                         (int64_t)(sign + sieving->low.end - sieving->low.start));
}

/* A low address has no bytes that give it away, so each place and each shift is tried. Only whole
 * bytes are, and only up to 4 GiB: too many plain numbers would fit some other shift. */
static ALWAYS_INLINE void sieve_low_addresses(const struct sieving *sieving, size_t mask)
{
    const uint64_t *words = &sieving->raw->words[mask * MASK_WORDS];
    word_vector shifted = {0};
    word_vector unaligned = {0};
    for (unsigned i = 0; i < MASK_WORDS; i += VECTOR_WORDS) {
        word_vector any = {0};
#pragma GCC unroll 8
        for (unsigned byte = 1; byte < WORD_SIZE; byte++) {
            const word_vector address = load_words(words + i, byte);
            any |= is_low(sieving, address) & (word_vector)(address % WORD_SIZE == 0);
        }
        unaligned |= any & lane_bits() << i;
        const word_vector own = load_words(words + i, 0);
        shifted |= ((is_low(sieving, own >> 8) & (word_vector)(own >> 40 == 0)) |
                    (is_low(sieving, own >> 16) & (word_vector)(own >> 48 == 0))) &
                   lane_bits() << i;
    }
    const uint64_t starts = join_lanes(unaligned);
    sieving->raw->kept[mask] |= join_lanes(shifted) | starts | starts << 1;
    sieving->raw->kept[mask + 1] |= starts >> (MASK_WORDS - 1);
}

static ALWAYS_INLINE void sieve_each_mask(const struct sieving *given)
{
    const struct sieving sieving = *given; /* so that the compiler may keep it in registers */
    const size_t count = sieving.raw->size / WORD_SIZE / MASK_WORDS;
    for (size_t mask = 0; mask < count; mask++)
        sieve_mask(&sieving, mask);
    for (size_t mask = 0; mask < count && sieving.low.end > 0; mask++)
        sieve_low_addresses(&sieving, mask);
}

FOR_BEST_VECTORS(sieve_masks, sieve_each_mask, const struct sieving *)

void sieve_part(const struct sieve *sieve, struct raw_part *raw)
{
    struct sieving sieving = {raw, (uint32_t)(sieve->address_mask >> 16),
                              sieve->mixed.exists ? sieve->mixed.first : UINT32_MAX,
                              .low = sieve->low};
    for (size_t i = 0; i < COUNT_OF(sieve->mapped); i++)
        sieving.mapped[i] = test_for(sieve->mapped[i], 32);
    for (size_t i = 0; i < COUNT_OF(sieve->fractions); i++)
        sieving.fractions[i] = test_for(sieve->fractions[i], 32);
    for (size_t i = 0; i < COUNT_OF(sieve->top_bytes); i++)
        sieving.top_bytes[i] = test_for(sieve->top_bytes[i], 8);
    memset(&raw->words[raw->size / WORD_SIZE], 0, VECTOR_SIZE);
    sieve_masks(&sieving);
}
