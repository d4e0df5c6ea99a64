#include "scan/heap/common/threads.h"

#include "process/image/reader.h"

#define MAX_CONTROL_BLOCK (8 * KIB) /* with the padding above it */
#define MAX_LAST_TLS_BLOCK (64 * KIB)
#define MAX_STATIC_TLS (256 * MIB)
#define MAX_TLS_MODULES 1024
#define MIN_STACK_SIZE (2 * KIB)
#define MAX_SEARCHED_FRAMES MIB

static bool is_within(struct address_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* The control block holds the start and size of the mapping that it lies in, near the end. */
static struct address_range find_own_mapping(struct word_reader *reader, uint64_t pointer)
{
    const struct thread_layout *layout = &reader->image->arch->thread_layout;
    const uint64_t most_above = layout->has_variables_above ? MAX_STATIC_TLS : MAX_CONTROL_BLOCK;
    for (uint64_t offset = 0; offset < layout->control_block_size; offset += WORD_SIZE) {
        uint64_t at =
            layout->has_variables_above ? pointer - 2 * WORD_SIZE - offset : pointer + offset;
        uint64_t start = read_word(reader, at);
        uint64_t end = start + read_word(reader, at + WORD_SIZE);
        if (start < MIN(at, pointer) && MAX(at, pointer) < end && end - pointer < most_above &&
            image_region_at(reader->image, start))
            return (struct address_range){start, end};
    }
    return (struct address_range){0};
}

static uint64_t read_vector(struct word_reader *reader, uint64_t pointer)
{
    return read_word(reader, pointer + reader->image->arch->thread_layout.vector_offset);
}

/* The vector has a pair for each module: where its TLS is, and what to free, which is nothing for
 * static TLS. Returns the span of the thread pointer and the starts of those blocks. */
static struct address_range find_static_blocks(struct word_reader *reader, uint64_t pointer,
                                               struct address_range bounds)
{
    const uint64_t pair = 2 * WORD_SIZE;
    const uint64_t vector = read_vector(reader, pointer);
    const uint64_t count = read_word(reader, vector - pair);
    struct address_range span = {pointer, pointer};
    for (uint64_t i = 1; i <= MIN(count, MAX_TLS_MODULES); i++) {
        uint64_t start = read_word(reader, vector + i * pair);
        if (is_within(bounds, start) &&
            MAX(start, pointer) - MIN(start, pointer) < MAX_STATIC_TLS &&
            read_word(reader, vector + i * pair + WORD_SIZE) == 0)
            span = (struct address_range){MIN(span.start, start), MAX(span.end, start)};
    }
    return (struct address_range){align_down(span.start, WORD_SIZE),
                                  align_down(span.end, WORD_SIZE)};
}

static void find_tls(struct word_reader *reader, uint64_t pointer, struct address_range bounds,
                     struct thread_areas *areas)
{
    const struct thread_layout *layout = &reader->image->arch->thread_layout;
    const struct address_range blocks = find_static_blocks(reader, pointer, bounds);
    const uint64_t own_end = areas->stack.end;
    if (!layout->has_variables_above) {
        areas->variables = (struct address_range){blocks.start, pointer};
        areas->tls = (struct address_range){
            blocks.start, own_end ?: MIN(pointer + layout->control_block_size, bounds.end)};
        return;
    }
    /* Nothing says where the main thread's last block ends, but the loader puts the vector next. */
    const uint64_t vector = align_down(read_vector(reader, pointer), WORD_SIZE);
    const uint64_t limit = vector > blocks.end ? MIN(vector, bounds.end) : bounds.end;
    areas->variables =
        (struct address_range){pointer, own_end ?: MIN(blocks.end + MAX_LAST_TLS_BLOCK, limit)};
    areas->tls = (struct address_range){
        pointer - MIN(layout->control_block_size, pointer - bounds.start), areas->variables.end};
}

/* A signal handler or a coroutine may run on a local array, with the frames that it interrupted
 * further down. Its context then holds a `stack_t` that surrounds the stack pointer. */
static bool runs_on_local_array(struct word_reader *reader, struct address_range stack,
                                uint64_t pointer)
{
    FOR_EACH_WORD(at, reader->image, pointer, MIN(stack.end, pointer + MAX_SEARCHED_FRAMES)) {
        const uint64_t start = read_word(reader, at);
        if (start <= stack.start || start > pointer)
            continue;
        const uint64_t flags = read_word(reader, at + WORD_SIZE) & INT32_MAX;
        const uint64_t size = read_word(reader, at + 2 * WORD_SIZE);
        if (flags <= 2 && size >= MIN_STACK_SIZE && size <= stack.end - start &&
            pointer < start + size)
            return true;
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
        find_tls(&reader, pointer,
                 (struct address_range){MAX(home->start, areas.stack.start), home->end}, &areas);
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
    areas.live_start = runs_on_local_array(&reader, areas.stack, top)
                           ? areas.stack.start
                           : MAX(areas.stack.start, align_down(lowest_used, WORD_SIZE));
    return areas;
}
