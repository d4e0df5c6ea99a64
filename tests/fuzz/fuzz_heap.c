/* Damage to a real heap, which is then walked and marked. The input is a list of edits. Each picks
 * a word that is not zero, or one near it, so that it mostly hits the allocator's books. */
#include "fuzz.h"

#include "process/image/core.h"
#include "scan/graph/build.h"
#include "scan/graph/residency.h"

#include <sys/mman.h>
#include <zlib.h>

#define SAMPLE TEST_DATA "/cores/glibc-2.41.core.gz"

struct place {
    uint64_t address;
    uint64_t *word;
};

struct edit {
    uint64_t *word;
    uint64_t old;
};

static struct process_image image;
static ARRAY(struct place) places;

static void add_places(const uint64_t *words, uint64_t start, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] || (i > 0 && words[i - 1]) || (i + 1 < count && words[i + 1]))
            ARRAY_PUSH(&places, (struct place){start + i * sizeof *words, (uint64_t *)&words[i]});
}

static void load_sample(void)
{
    AUTO_FREE byte_array core = {0};
    gzFile file = gzopen(SAMPLE, "rb");
    unsigned char part[1 << 16];
    for (int size; (size = gzread(file, part, sizeof part)) > 0;)
        ARRAY_APPEND(&core, part, (size_t)size);
    gzclose(file);
    if (image_of_core(fuzz_file(core.items, core.count), &image))
        abort();
    ARRAY_FOR_EACH(own, &image.storage) /* NOLINTNEXTLINE(*-int-to-ptr) */
        mprotect((void *)own->start, own->end - own->start, PROT_READ | PROT_WRITE);
    ARRAY_FOR_EACH(region, &image.regions)
        ARRAY_FOR_EACH(extent, &region->extents)
            if (region->is_writable)
                add_places(region_bytes(region, extent->start, 0), extent->start,
                           (extent->end - extent->start) / sizeof(uint64_t));
}

static uint64_t *choose_word(uint32_t choice)
{
    struct image_thread *thread = &image.threads.items[choice / 32 % image.threads.count];
    uint64_t *const own[] = {&thread->system_call, &thread->stack_pointer, &thread->thread_pointer,
                             &thread->registers.items[choice / 256 % thread->registers.count]};
    return choice % 32 < COUNT_OF(own) ? own[choice % 32]
                                       : places.items[choice / 32 % places.count].word;
}

static uint64_t choose_value(struct cursor *input, uint64_t old)
{
    const uint8_t how = cursor_u8(input);
    const uint32_t number = cursor_u32(input);
    const struct place *other = &places.items[number % places.count];
    const uint64_t values[] = {(uint64_t)(int64_t)(int32_t)number,
                               number % 8192,
                               old ^ UINT64_C(1) << number % 64,
                               old + (uint64_t)(int8_t)number * 16,
                               other->address - how / 8 % 4 * 8,
                               *other->word,
                               0,
                               UINT64_MAX};
    return values[how % COUNT_OF(values)];
}

static void check(const struct heap_graph *graph)
{
    const struct block_table *table = &graph->layout.blocks;
    AUTO_FREE bool *is_ordered = must_alloc(table->list.count, sizeof *is_ordered);
    for (uint32_t i = 0; i < table->list.count; i++) {
        const uint32_t index = graph->order[i];
        const struct scan_block *block = &table->list.items[index];
        const uint32_t parent = graph->links[index].parent;
        bool has_good_link = block->follows_root  ? parent < graph->roots.count
                             : parent == NO_BLOCK ? block->state != BLOCK_HELD
                                                  : is_ordered[parent];
        if (is_ordered[index] || !has_good_link || block->state == BLOCK_UNSEEN ||
            (block->state == BLOCK_HELD) != (i < graph->held_count) ||
            (block_is_lost(block) && graph->layout.is_in_doubt) ||
            blocks_find_start(table, block->start) != index)
            abort();
        is_ordered[index] = true;
    }
    const struct residency parts = measure_residency(&image, &graph->layout);
    if (parts.in_use + parts.free + parts.stacks + parts.files + parts.other != image.rss)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (places.count == 0)
        load_sample();
    AUTO_FREE ARRAY(struct edit) edits = {0};
    for (struct cursor input = cursor_over(data, size); cursor_left(&input) > 0;) {
        uint64_t *word = choose_word(cursor_u32(&input));
        ARRAY_PUSH(&edits, (struct edit){word, *word});
        *word = choose_value(&input, *word);
    }

    struct heap_graph graph;
    struct error *error = graph_of_heap(&image, &graph);
    if (!error)
        check(&graph);
    error_free(error);
    graph_deinit(&graph);
    for (size_t i = edits.count; i-- > 0;)
        *edits.items[i].word = edits.items[i].old;
    return 0;
}
