#include "scan/graph/looks.h"

enum {
    TEXT_WINDOW = 16,    /* words; no more of a block is looked at */
    PLENTY_OF_TEXT = 3,  /* however large the buffer around it */
    MAX_LOOKS = 1 << 18, /* no program has more classes, so later looks are only sizes */
};

static bool are_equal(const struct block_look *a, const struct block_look *b)
{
    return a->size == b->size && a->resident == b->resident && a->words[0] == b->words[0] &&
           a->words[1] == b->words[1] && a->begins_with_text == b->begins_with_text &&
           a->is_text == b->is_text && a->shape == b->shape;
}

static uint32_t hash_look(const struct block_look *look)
{
    return hash_number(
        hash_mix(look->size << 2 | (uint64_t)look->is_text << 1 | look->begins_with_text,
                 look->resident << 32) +
        look->shape + look->words[0] + (look->words[1] << 16));
}

static uint32_t find_look(const struct look_set *set, const struct block_look *look)
{
    const uint32_t hash = hash_look(look);
    TABLE_FOR_EACH_MATCH(id, &set->table, hash)
        if (are_equal(&set->list.items[id], look))
            return id;
    return NO_ID;
}

uint32_t look_set_intern(struct look_set *set, const struct block_look *look)
{
    struct block_look own = *look;
    uint32_t id = find_look(set, &own);
    if (id == NO_ID && set->list.count >= MAX_LOOKS) {
        own.words[0] = own.words[1] = 0;
        id = find_look(set, &own);
    }
    if (id == NO_ID) {
        id = (uint32_t)set->list.count;
        table_insert(&set->table, hash_look(ARRAY_PUSH(&set->list, own)), id);
    }
    return id;
}

void look_set_deinit(struct look_set *set)
{
    ARRAY_FREE(&set->list);
    table_deinit(&set->table);
}

range_array find_module_ranges(const struct process_image *image)
{
    CLEANUP(number_set_deinit) struct number_set with_code = {0};
    ARRAY_FOR_EACH(region, &image->regions)
        if (region->file && region->is_executable)
            number_set_intern(&with_code, (uintptr_t)region->file);
    range_array ranges = {0};
    ARRAY_FOR_EACH(region, &image->regions)
        if (number_set_find(&with_code, (uintptr_t)region->file) != NO_ID)
            ARRAY_PUSH(&ranges, (struct address_range){region->start, region->end});
    ranges_merge(&ranges);
    return ranges;
}

static uint64_t if_in_module(struct looker *looker, uint64_t word)
{
    const range_array *modules = looker->modules;
    /* One branch for all three, since any one of them is hard to foresee. */
    const unsigned reasons =
        (unsigned)(word == 0) + (unsigned)(word % WORD_SIZE != 0) +
        (unsigned)(word - looker->gap.start < looker->gap.end - looker->gap.start);
    if (reasons > 0)
        return 0;
    const size_t before = ARRAY_COUNT_UP_TO(modules, start, word);
    const uint64_t end = before > 0 ? modules->items[before - 1].end : 0;
    if (word < end)
        return word;
    looker->gap = (struct address_range){end, before < modules->count ? modules->items[before].start
                                                                      : UINT64_MAX};
    return 0;
}

/* A block's first words, which may be on two pages. */
struct beginning {
    uint64_t words[2];
    uint64_t text; /* a bit for each of the first TEXT_WINDOW, and perhaps more */
};

static uint64_t text_from(const struct image_page *page, size_t word)
{
    uint32_t bits = 0;
    memcpy(&bits, (const unsigned char *)page->text + word / 8, sizeof bits);
    return bits >> word % 8;
}

static struct beginning read_beginning(struct word_reader *reader, uint64_t start)
{
    const struct image_page *page = reader_page(reader, start);
    const size_t word = start % PAGE / WORD_SIZE;
    const size_t left = PAGE_WORDS - word;
    if (left >= TEXT_WINDOW)
        return (struct beginning){{page->words[word], page->words[word + 1]},
                                  text_from(page, word)};
    return (struct beginning){{page->words[word], read_word(reader, start + WORD_SIZE)},
                              text_from(page, word) |
                                  text_from(reader_page(reader, start + PAGE), 0) << left};
}

static unsigned count_words(struct scan_block block)
{
    return (unsigned)MIN(block.size / WORD_SIZE, TEXT_WINDOW);
}

OUT_OF_LINE static uint32_t make_look(struct looker *looker, struct scan_block block, uint64_t text,
                                      uint64_t first, uint64_t second, uint32_t shape)
{
    const unsigned words = count_words(block);
    const unsigned first_words = (unsigned)__builtin_ctzll(~text);
    /* Text may also follow a header. */
    const bool is_text = text != 0 && (first_words >= MAX(1, MIN(words / 3, PLENTY_OF_TEXT)) ||
                                       2 * (unsigned)__builtin_popcountll(text) >= words);
    return look_set_intern(
        looker->looks,
        &(struct block_look){block.size,
                             resident_bytes_of_block(looker->reader->image, looker->layout, block),
                             {first, second},
                             first_words > 0,
                             is_text,
                             shape});
}

FLATTEN uint32_t look_at_block(struct looker *looker, struct scan_block block, uint32_t shape)
{
    const unsigned words = shape ? 0 : count_words(block);
    const struct beginning own =
        words > 0 ? read_beginning(looker->reader, block.start) : (struct beginning){0};
    const uint64_t text = own.text & ((UINT64_C(1) << words) - 1);
    const uint64_t first = if_in_module(looker, own.words[0]);
    const uint64_t second = words > 1 ? if_in_module(looker, own.words[1]) : 0;
    if (first || second || block.size == 0 || block.size >= PAGE)
        return make_look(looker, block, text, first, second, shape);
    const uint32_t key = (uint32_t)(block.size << TEXT_WINDOW | text);
    struct recent_look *recent = &looker->recent[(key + shape) * 0x9e3779b1U >> 24];
    if (UNLIKELY(recent->size_and_text != key || recent->shape != shape))
        *recent = (struct recent_look){key, shape, make_look(looker, block, text, 0, 0, shape)};
    return recent->id;
}
