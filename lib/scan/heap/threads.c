#include "scan/heap/threads.h"

#include "scan/heap/reader.h"

#define CONTROL_BLOCK_SIZE 2304 /* glibc's `struct pthread`, give or take a few words */
#define MAX_ABOVE_THREAD_POINTER (8 * KIB)
#define MAX_STATIC_TLS (256 * MIB)
#define MAX_TLS_MODULES 1024
#define MIN_STACK_SIZE (2 * KIB)
#define MAX_SEARCHED_FRAMES MIB

static bool is_within(struct address_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* The control block holds the start and size of the mapping that it ends. */
static struct address_range find_own_mapping(struct word_reader *reader, uint64_t pointer)
{
    for (uint64_t offset = 0; offset < CONTROL_BLOCK_SIZE; offset += WORD_SIZE) {
        uint64_t start = read_word(reader, pointer + offset);
        uint64_t end = start + read_word(reader, pointer + offset + WORD_SIZE);
        if (start < pointer && pointer + offset < end && end - pointer < MAX_ABOVE_THREAD_POINTER &&
            image_region_at(reader->image, start))
            return (struct address_range){start, end};
    }
    return (struct address_range){0};
}

/* The control block's second word leads to a pair for each module: where its TLS is, and what to
 * free, which is nothing for static TLS. */
static uint64_t find_tls_start(struct word_reader *reader, uint64_t pointer, uint64_t floor)
{
    const uint64_t pair = 2 * WORD_SIZE;
    const uint64_t vector = read_word(reader, pointer + WORD_SIZE);
    const uint64_t count = read_word(reader, vector - pair);
    uint64_t lowest = pointer;
    for (uint64_t i = 1; i <= MIN(count, MAX_TLS_MODULES); i++) {
        uint64_t start = read_word(reader, vector + i * pair);
        if (start >= floor && start < lowest && pointer - start < MAX_STATIC_TLS &&
            read_word(reader, vector + i * pair + WORD_SIZE) == 0)
            lowest = start;
    }
    return align_down(lowest, WORD_SIZE);
}

/* A signal handler or a coroutine may run on a local array, with the frames that it interrupted
 * further down. Its context then holds a `stack_t` that surrounds the stack pointer. */
static bool runs_on_local_array(const struct process_image *image, struct address_range stack,
                                uint64_t pointer)
{
    FOR_EACH_STRETCH(frames, image, pointer, MIN(stack.end, pointer + MAX_SEARCHED_FRAMES)) {
        for (size_t i = 0; i + 2 < stretch_count(&frames); i++) {
            uint64_t start = frames.words[i];
            uint64_t flags = frames.words[i + 1] & INT32_MAX;
            uint64_t size = frames.words[i + 2];
            if (start > stack.start && start <= pointer && flags <= 2 && size >= MIN_STACK_SIZE &&
                size <= stack.end - start && pointer < start + size)
                return true;
        }
    }
    return false;
}

struct thread_areas find_thread_areas(const struct process_image *image,
                                      const struct image_thread *thread)
{
    struct word_reader reader = {.image = image};
    struct thread_areas areas = {0};
    const uint64_t pointer = thread->thread_pointer;
    const struct image_region *home = image_region_at(image, pointer);
    if (home && pointer % WORD_SIZE == 0) {
        areas.stack = find_own_mapping(&reader, pointer);
        areas.tls.start = find_tls_start(&reader, pointer, MAX(home->start, areas.stack.start));
        areas.tls.end = areas.stack.end ?: MIN(pointer + CONTROL_BLOCK_SIZE, home->end);
        areas.stack.end = areas.stack.end ? areas.tls.start : 0;
    }

    const uint64_t top = thread->stack_pointer;
    const uint64_t lowest_used = top - MIN(top, image->arch->thread_state.red_zone);
    const struct image_region *region = image_region_at(image, top);
    if (region && strcmp(region->label, "[stack]") == 0)
        areas.stack = (struct address_range){region->start, region->end};
    if (!is_within(areas.stack, top)) {
        areas.live_start = areas.stack.start;
        return areas;
    }
    areas.live_start = runs_on_local_array(image, areas.stack, top)
                           ? areas.stack.start
                           : MAX(areas.stack.start, align_down(lowest_used, WORD_SIZE));
    return areas;
}
