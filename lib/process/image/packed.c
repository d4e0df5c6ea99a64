#include "process/image/packed.h"

#include "arch/vectors.h"

enum {
    LENGTH_SHIFT = 9,
    MIXED_SHIFT = 12,
    TAG_SIZE = sizeof(uint16_t),
};

struct packing {
    const struct raw_part *raw;
    unsigned char *start, *end;
};

/* Without a branch, since the target is paused meanwhile. */
static ALWAYS_INLINE unsigned char *pack_word(unsigned char *out, uint64_t word, unsigned index,
                                              uint64_t page)
{
    const bool is_mixed = (word ^ page) < word;
    const uint64_t value = is_mixed ? word ^ page : word;
    const unsigned last_byte = (63U - (unsigned)__builtin_clzll(value | 1)) / 8;
    const uint16_t tag =
        (uint16_t)(index | last_byte << LENGTH_SHIFT | (unsigned)is_mixed << MIXED_SHIFT);
    memcpy(out, &tag, sizeof tag);
    memcpy(out + TAG_SIZE, &value, sizeof value);
    return out + (word != 0) * (TAG_SIZE + last_byte + 1);
}

static ALWAYS_INLINE unsigned char *pack_page(unsigned char *out, const struct raw_part *raw,
                                              size_t page)
{
    unsigned char *with_text = out++;
    unsigned masks = 0;
    for (unsigned i = 0; i < PAGE_MASKS; i++) {
        const uint64_t text = raw->text[page * PAGE_MASKS + i];
        memcpy(out, &text, sizeof text);
        out += (text != 0) * sizeof text;
        masks |= (unsigned)(text != 0) << i;
    }
    *with_text = (unsigned char)masks;

    const uint64_t *words = &raw->words[page * PAGE_WORDS];
    const uint64_t start = raw->start + page * PAGE;
    for (unsigned i = 0; i < PAGE_MASKS; i++) {
        for (uint64_t left = raw->kept[page * PAGE_MASKS + i]; left; left &= left - 1) {
            const unsigned index = i * MASK_WORDS + (unsigned)__builtin_ctzll(left);
            out = pack_word(out, words[index], index, start);
        }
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

void unpack_page(const struct image_part *part, struct image_page *page)
{
    const uint64_t start = page->start;
    const size_t number = (start - part->start) / PAGE;
    const unsigned char *in = number > 0 ? end_of_page(part, number - 1)
                                         : part->bytes->at + part->size / PAGE * sizeof(uint32_t);
    const unsigned char *end = end_of_page(part, number);
    *page = (struct image_page){.start = start};
    for (unsigned masks = *in++; masks; masks &= masks - 1, in += sizeof *page->text)
        memcpy(&page->text[__builtin_ctz(masks)], in, sizeof *page->text);
    while (in < end) {
        uint16_t tag;
        uint64_t value;
        memcpy(&tag, in, sizeof tag);
        memcpy(&value, in + TAG_SIZE, sizeof value);
        const unsigned index = tag % PAGE_WORDS;
        const unsigned last_byte = tag >> LENGTH_SHIFT & 7;
        value &= UINT64_MAX >> (56 - 8 * last_byte);
        page->words[index] = value ^ (start & -(uint64_t)(tag >> MIXED_SHIFT));
        page->kept[index / MASK_WORDS] |= UINT64_C(1) << index % MASK_WORDS;
        in += TAG_SIZE + last_byte + 1;
    }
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
