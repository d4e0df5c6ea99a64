#include "process/image/packed.h"

#include "arch/vectors.h"
#include "base/table.h"

enum {
    LENGTH_SHIFT = 9,
    MIXED_SHIFT = 12,
    HASH_LANES = 8,
};

struct packing {
    const struct raw_part *raw;
    unsigned char *start, *end;
};

static ALWAYS_INLINE unsigned char *pack_text(unsigned char *out, const uint64_t *text)
{
    unsigned char *with_text = out++;
    unsigned masks = 0;
    for (unsigned i = 0; i < PAGE_MASKS; i++) {
        if (text[i]) {
            out = mempcpy(out, &text[i], sizeof *text);
            masks |= 1U << i;
        }
    }
    *with_text = (unsigned char)masks;
    return out;
}

/* Each step has a loop of its own, so that no load waits to learn where a store goes. */
static ALWAYS_INLINE unsigned char *pack_page(unsigned char *out, const struct raw_part *raw,
                                              size_t page)
{
    const uint64_t *words = &raw->words[page * PAGE_WORDS];
    const uint64_t start = raw->start + page * PAGE;
    uint16_t tags[PAGE_WORDS];
    uint64_t values[PAGE_WORDS];
    uint16_t count = 0;
    for (unsigned i = 0; i < PAGE_MASKS; i++) {
        for (uint64_t left = raw->kept[page * PAGE_MASKS + i]; left; left &= left - 1, count++) {
            const unsigned index = i * MASK_WORDS + (unsigned)__builtin_ctzll(left);
            const uint64_t word = words[index];
            const uint64_t value = values[count] = MIN(word, word ^ start);
            const unsigned last_byte = (63U - (unsigned)__builtin_clzll(value | 1)) / 8;
            tags[count] = (uint16_t)(index | last_byte << LENGTH_SHIFT |
                                     (unsigned)(value != word) << MIXED_SHIFT);
        }
    }
    out = pack_text(mempcpy(out, &count, sizeof count), &raw->text[page * PAGE_MASKS]);
    out = mempcpy(out, tags, count * sizeof *tags);
    for (unsigned i = 0; i < count; i++) {
        memcpy(out, &values[i], sizeof *values);
        out += (tags[i] >> LENGTH_SHIFT & 7) + 1;
    }
    return out;
}

static ALWAYS_INLINE void pack_each_page(struct packing *packing)
{
    const size_t count = packing->raw->size / PAGE;
    unsigned char *out = packing->start + count * sizeof(uint32_t);
    for (size_t page = 0; page < count; page++) {
        out = pack_page(out, packing->raw, page);
        const uint32_t end = (uint32_t)(out - packing->start);
        memcpy(packing->start + page * sizeof end, &end, sizeof end);
    }
    packing->end = out;
}

FOR_BEST_VECTORS(pack_pages, pack_each_page, struct packing *)

/* Nearly as fast as the cache gives the words: each multiplication takes in two. */
uint64_t hash_raw_part(const struct raw_part *raw)
{
    uint64_t lanes[HASH_LANES];
    for (size_t lane = 0; lane < HASH_LANES; lane++)
        lanes[lane] = hash_mix(lane, raw->start);
    const uint64_t secret = hash_mix(HASH_LANES, raw->start);
    for (const uint64_t *words = raw->words; words < raw->words + raw->size / WORD_SIZE;
         words += 2 * HASH_LANES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < HASH_LANES; lane++) {
            const unsigned __int128 product =
                (unsigned __int128)(words[2 * lane] ^ secret) * (words[2 * lane + 1] ^ lanes[lane]);
            lanes[lane] += (uint64_t)product ^ (uint64_t)(product >> 64);
        }
    }
    return hash_bytes(lanes, sizeof lanes);
}

struct image_part pack_part(const struct raw_part *raw, unsigned char *scratch)
{
    struct packing packing = {raw, scratch, NULL};
    pack_pages(&packing);
    /* A value is read as a whole word. */
    memset(packing.end, 0, WORD_SIZE);
    const size_t size = (size_t)(packing.end - scratch) + WORD_SIZE;
    struct packed_bytes *bytes = must_resize(NULL, 1, sizeof *bytes + size);
    bytes->users = 1;
    bytes->size = (uint32_t)size;
    memcpy(bytes->at, scratch, size);
    return (struct image_part){raw->start, (uint32_t)raw->size, .bytes = bytes};
}

static const unsigned char *end_of_page(const struct image_part *part, size_t page)
{
    uint32_t end;
    memcpy(&end, part->bytes->at + page * sizeof end, sizeof end);
    return part->bytes->at + end;
}

void unpack_page(const struct image_part *part, uint64_t start, struct image_page *page)
{
    const size_t number = (start - part->start) / PAGE;
    const unsigned char *in = number > 0 ? end_of_page(part, number - 1)
                                         : part->bytes->at + part->size / PAGE * sizeof(uint32_t);
    uint16_t count;
    memcpy(&count, in, sizeof count);
    in += sizeof count;
    for (size_t i = 0; i < page->count; i++)
        page->words[page->kept[i]] = 0;
    memset(page->text, 0, sizeof page->text);
    page->start = start;
    page->count = count;
    for (unsigned masks = *in++; masks; masks &= masks - 1, in += sizeof *page->text)
        memcpy(&page->text[__builtin_ctz(masks)], in, sizeof *page->text);

    uint64_t values[PAGE_WORDS];
    const unsigned char *tags = in;
    in += count * sizeof(uint16_t);
    for (size_t i = 0; i < count; i++) {
        uint16_t tag;
        uint64_t value;
        memcpy(&tag, tags + i * sizeof tag, sizeof tag);
        memcpy(&value, in, sizeof value);
        const unsigned last_byte = tag >> LENGTH_SHIFT & 7;
        values[i] = (value & UINT64_MAX >> (56 - 8 * last_byte)) ^
                    (start & -(uint64_t)(tag >> MIXED_SHIFT));
        page->kept[i] = tag % PAGE_WORDS;
        in += last_byte + 1;
    }
    for (size_t i = 0; i < count; i++)
        page->words[page->kept[i]] = values[i];
}

void raw_keep_all(struct raw_part *raw, size_t first, size_t count)
{
    for (size_t i = first; i < MIN(first + count, raw->size / WORD_SIZE); i++)
        raw->kept[i / MASK_WORDS] |= (uint64_t)(raw->words[i] != 0) << i % MASK_WORDS;
}

void part_share(struct image_part *part, const struct image_part *other)
{
    struct packed_bytes *bytes = other->bytes;
    if (!bytes || !part->bytes || bytes->size != part->bytes->size ||
        memcmp(bytes->at, part->bytes->at, bytes->size) != 0)
        return;
    bytes->users++;
    part_release(part);
    part->bytes = bytes;
}

void part_release(struct image_part *part)
{
    if (part->bytes && --part->bytes->users == 0)
        free(part->bytes);
    part->bytes = NULL;
}
