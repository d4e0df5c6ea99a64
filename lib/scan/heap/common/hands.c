#include "scan/heap/common/hands.h"

#include "process/image/reader.h"
#include "scan/heap/common/threads.h"

/* Enough for the allocator's frames, and for a signal that has interrupted them. */
#define INNERMOST_FRAMES (16 * KIB)

bool may_be_taking_memory(const struct process_image *image, const struct image_thread *thread)
{
    for (size_t i = 0; i < COUNT_OF(image->arch->thread_state.memory_calls); i++)
        if (thread->system_call == image->arch->thread_state.memory_calls[i])
            return true;
    return thread->system_call == UINT64_MAX;
}

bool may_be_in_allocator(const struct process_image *image, const struct image_thread *thread)
{
    return may_be_taking_memory(image, thread) ||
           thread->system_call == image->arch->thread_state.futex_call;
}

static void gather_from_thread(struct word_reader *reader, uint32_t index, held_words *words)
{
    const struct process_image *image = reader->image;
    const struct image_thread *thread = &image->threads.items[index];
    const bool is_at_work = thread->system_call == UINT64_MAX;
    const enum grip least = may_be_in_allocator(image, thread) ? GRIP_FRAME : GRIP_IDLE;
    ARRAY_FOR_EACH(word, &thread->registers)
        ARRAY_PUSH(words, (struct held_word){*word, index, is_at_work ? GRIP_REGISTER : least});

    const uint64_t top = thread->stack_pointer;
    const struct address_range stack = find_thread_areas(image, thread).stack;
    uint64_t end = top + INNERMOST_FRAMES;
    if (stack.start <= top && top < stack.end)
        end = MIN(end, stack.end);
    FOR_EACH_WORD(at, image, top - image->arch->thread_state.red_zone, end) {
        const uint64_t value = read_word(reader, at);
        if (value >= PAGE && image_region_at(image, value))
            ARRAY_PUSH(words, (struct held_word){value, index, least});
    }
}

static int compare_words(const void *left, const void *right)
{
    const struct held_word *a = left;
    const struct held_word *b = right;
    return COMPARE(a->value, b->value) ?: COMPARE(b->grip, a->grip);
}

held_words gather_words_in_hand(const struct process_image *image, uint64_t alignment)
{
    held_words words = {0};
    struct word_reader reader = {.image = image};
    for (uint32_t i = 0; i < image->threads.count; i++)
        gather_from_thread(&reader, i, &words);
    ARRAY_KEEP_IF(word, &words,
                  word->value % alignment == 0 && image_region_at(image, word->value));
    ARRAY_SORT(&words, compare_words);
    return words;
}

const struct held_word *first_in_hand(const held_words *words, uint64_t low, uint64_t high)
{
    const size_t below = low ? ARRAY_COUNT_UP_TO(words, value, low - 1) : 0;
    return below < words->count && words->items[below].value <= high ? &words->items[below] : NULL;
}

uint32_t thread_at(const held_words *words, struct address_range range, enum grip least)
{
    for (const struct held_word *word = first_in_hand(words, range.start, range.end);
         word && word <= ARRAY_LAST(words) && word->value < range.end; word++)
        if (word->grip >= least)
            return word->thread;
    return NO_THREAD;
}
