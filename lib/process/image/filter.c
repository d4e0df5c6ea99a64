#include "process/image/filter.h"

#define LARGEST_DATA (16 * MIB)
#define ENDS_OF_BSS (64 * KIB) /* the C library's own variables lie in one of them */
#define DEEPEST_STACK (8 * MIB)
#define DEEPEST_COROUTINE (64 * KIB)
#define TLS_VECTOR_SIZE KIB
#define EDGE_WORDS 32 /* at either end of a part, where a record may be cut in two */

static void keep_whole(struct word_filter *filter, uint64_t start, uint64_t size)
{
    ARRAY_PUSH(&filter->whole, (struct address_range){start, saturating_add(start, size)});
}

static void keep_root(struct word_filter *filter, uint64_t start, uint64_t size)
{
    keep_whole(filter, start, size);
    ARRAY_PUSH(&filter->roots, *ARRAY_LAST(&filter->whole));
}

static void keep_modules_data(struct word_filter *filter, const struct process_image *image)
{
    ARRAY_FOR_EACH(region, &image->regions) {
        const uint64_t size = region->end - region->start;
        if (region->file && !region->is_shared) {
            keep_root(filter, region->start,
                      MIN(size, region->is_executable ? PAGE : LARGEST_DATA));
        } else if (region_may_be_bss(image, region)) {
            keep_root(filter, region->start, MIN(size, ENDS_OF_BSS));
            keep_root(filter, region->end - MIN(size, ENDS_OF_BSS), MIN(size, ENDS_OF_BSS));
        }
    }
}

static uint64_t source_word(const struct process_image *image, uint64_t address)
{
    uint64_t word = 0;
    return image_read_source(image, address, &word, sizeof word) ? word : 0;
}

static void keep_thread(struct word_filter *filter, struct process_image *image,
                        const struct image_thread *thread)
{
    const uint64_t top = thread->stack_pointer;
    const uint64_t pointer = thread->thread_pointer;
    const struct image_region *stack = image_region_at(image, top);
    if (stack) {
        const bool is_own =
            stack == image_region_at(image, pointer) || strcmp(stack->label, "[stack]") == 0;
        const uint64_t red_zone = MIN(top, image->arch->thread_state.red_zone);
        keep_root(filter, top - red_zone,
                  red_zone + MIN(stack->end - top, is_own ? DEEPEST_STACK : DEEPEST_COROUTINE));
    }
    if (pointer < PAGE)
        return;
    const struct thread_layout *layout = &image->arch->thread_layout;
    const uint64_t size = layout->control_block_size;
    keep_whole(filter, pointer - (layout->has_variables_above ? size : 0), size + 2 * WORD_SIZE);
    keep_whole(filter, source_word(image, pointer + layout->vector_offset) - 2 * WORD_SIZE,
               TLS_VECTOR_SIZE);
    /* musl has small numbers there, which would make every zero look mixed. */
    const uint64_t guard = source_word(image, pointer + JUMP_GUARD_OFFSET);
    if (!layout->has_variables_above && guard >= HIGH_ADDRESS)
        image->jump_guard = guard;
}

/* A block that begins in a region may go on in its neighbours. */
static uint64_t find_longest_memory(const range_array *mappings)
{
    uint64_t longest = 0;
    uint64_t start = 0;
    ARRAY_FOR_EACH(mapping, mappings) {
        start =
            mapping > mappings->items && mapping[-1].end == mapping->start ? start : mapping->start;
        longest = MAX(longest, mapping->end - start);
    }
    return longest;
}

void filter_init(struct word_filter *filter, struct process_image *image,
                 const range_array *mappings, const struct record_rules *rules)
{
    AUTO_FREE range_array own = image_mappings(image);
    mappings = mappings ?: &own;
    *filter = (struct word_filter){.longest_memory = find_longest_memory(mappings),
                                   .rules = rules,
                                   .sightings = &image->sightings};
    keep_modules_data(filter, image);
    ARRAY_FOR_EACH(thread, &image->threads)
        keep_thread(filter, image, thread);
    ARRAY_FOR_EACH(sighting, &image->sightings)
        ARRAY_PUSH(&filter->whole, sighting->variables);
    if (image->is_whole)
        keep_whole(filter, 0, UINT64_MAX);
    ranges_merge(&filter->whole);
    ranges_merge(&filter->roots);
    sieve_init(&filter->sieve, mappings, image->jump_guard);
    image->address_mask = filter->sieve.address_mask;
}

void filter_deinit(struct word_filter *filter)
{
    ARRAY_FREE(&filter->whole);
    ARRAY_FREE(&filter->roots);
}

bool filter_keeps_a_page(const struct word_filter *filter, uint64_t start, uint64_t size)
{
    return ranges_overlap(&filter->whole, start, start + size) > 0;
}

void filter_part(const struct word_filter *filter, struct raw_part *raw)
{
    sieve_part(&filter->sieve, raw);
    ARRAY_FOR_EACH(sighting, filter->sightings)
        filter->rules->keep(filter, sighting, raw);
    raw_keep_all(raw, 0, EDGE_WORDS);
    raw_keep_all(raw, raw->size / WORD_SIZE - EDGE_WORDS, EDGE_WORDS);
    if (!filter_keeps_a_page(filter, raw->start, raw->size))
        return;
    for (uint64_t at = 0; at < raw->size; at += PAGE)
        if (ranges_overlap(&filter->whole, raw->start + at, raw->start + at + PAGE) > 0)
            raw_keep_all(raw, at / WORD_SIZE, PAGE_WORDS);
}
