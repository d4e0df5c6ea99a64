#include "scan/heap/glibc/transit.h"

#include "scan/heap/threads.h"

/* Enough for the allocator's frames, and for a signal that has interrupted them. */
#define INNERMOST_FRAMES (16 * KIB)

static void take_word(struct walk *walk, uint64_t value, uint32_t thread, bool is_at_work)
{
    if (value % CHUNK_ALIGNMENT == 0 && image_region_at(walk->image, value))
        ARRAY_PUSH(&walk->in_hand, (struct held_word){value, thread, is_at_work});
}

static int compare_words(const void *left, const void *right)
{
    const struct held_word *a = left;
    const struct held_word *b = right;
    return COMPARE(a->value, b->value) ?: COMPARE(b->is_at_work, a->is_at_work);
}

void gather_words_in_hand(struct walk *walk)
{
    const struct process_image *image = walk->image;
    for (uint32_t i = 0; i < image->threads.count; i++) {
        const struct image_thread *thread = &image->threads.items[i];
        ARRAY_FOR_EACH(word, &thread->registers)
            take_word(walk, *word, i, thread->system_call == UINT64_MAX);

        const uint64_t top = thread->stack_pointer;
        const struct address_range stack = find_thread_areas(image, thread).stack;
        uint64_t end = top + INNERMOST_FRAMES;
        if (stack.start <= top && top < stack.end)
            end = MIN(end, stack.end);
        FOR_EACH_WORD(at, image, top - image->arch->thread_state.red_zone, end)
        take_word(walk, read_word(&walk->reader, at), i, false);
    }
    ARRAY_SORT(&walk->in_hand, compare_words);
}

const struct held_word *word_in_hand(const struct walk *walk, uint64_t low, uint64_t high)
{
    size_t below = low ? ARRAY_COUNT_UP_TO(&walk->in_hand, value, low - 1) : 0;
    const struct held_word *word = below < walk->in_hand.count ? &walk->in_hand.items[below] : NULL;
    return word && word->value <= high ? word : NULL;
}

void add_in_transit(struct walk *walk, uint64_t start, uint64_t end, uint32_t thread)
{
    ARRAY_PUSH(&walk->layout->in_transit,
               (struct blocks_in_transit){start + CHUNK_HEADER, end + CHUNK_HEADER, thread});
}

bool is_in_transit(const struct walk *walk, uint64_t block)
{
    ARRAY_FOR_EACH(range, &walk->layout->in_transit)
        if (range->start <= block && block < range->end)
            return true;
    return false;
}

static uint32_t block_of_chunk(const struct walk *walk, uint64_t chunk)
{
    return blocks_find_start(&walk->layout->blocks, chunk + CHUNK_HEADER);
}

/* To merge a fast bin's chunks, a thread takes the whole list out of the arena. */
static void add_list(struct walk *walk, uint64_t chunk, uint32_t thread, bool *is_added)
{
    const uint64_t size = size_in(chunk_head(walk, chunk));
    for (uint32_t block; (block = block_of_chunk(walk, chunk)) != NO_BLOCK && !is_added[block];) {
        is_added[block] = true;
        add_in_transit(walk, chunk, chunk + 1, thread);
        uint64_t link = read_word(&walk->reader, chunk + CHUNK_HEADER);
        chunk =
            block_of_chunk(walk, link) != NO_BLOCK ? link : unmix_link(link, chunk + CHUNK_HEADER);
        if (size >= MIN_CHUNK + FAST_BIN_COUNT * CHUNK_ALIGNMENT ||
            size_in(chunk_head(walk, chunk)) != size)
            return;
    }
}

void find_blocks_in_transit(struct walk *walk)
{
    AUTO_FREE bool *is_added = must_alloc(walk->layout->blocks.list.count, sizeof *is_added);
    ARRAY_FOR_EACH(word, &walk->in_hand) {
        uint64_t head = chunk_head(walk, word->value);
        uint64_t next = word->value + size_in(head);
        if (block_of_chunk(walk, word->value) != NO_BLOCK)
            add_list(walk, word->value, word->thread, is_added);
        else if (block_of_chunk(walk, next) != NO_BLOCK &&
                 !(chunk_head(walk, next) & PREVIOUS_IN_USE))
            add_in_transit(walk, next, next + 1, word->thread); /* it may be joining this one */
    }
}
