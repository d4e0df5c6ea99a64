/* Damage to a real heap, which is then read, walked, marked and given to its owners. The input is a
 * list of edits. Each picks a word that is not zero, or one near it, so that it mostly hits the
 * allocator's books. */
#include "fuzz.h"

#include "base/text.h"
#include "scan/graph/build.h"
#include "scan/result/scan.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define EDIT_SIZE 9
#define FILLER UINT64_C(0x7878787878787878) /* the text of the lost blocks */

/* What an input has beyond its whole edits chooses one. */
static const char *const names[EDIT_SIZE] = {"glibc-2.41",    "jemalloc-5.2", "jemalloc-5.3",
                                             "tcmalloc-2.10", "mimalloc-2.0", "mimalloc-3.0",
                                             "mimalloc-3.6",  "musl-1.2",     "glibc-2.28"};

struct place {
    uint64_t address;
    uint64_t *word;
};

struct edit {
    uint64_t *word;
    uint64_t old;
};

typedef ARRAY(struct edit) edit_array;

static struct sample {
    char *path; /* of the core, which the edits change */
    ARRAY(struct place) places;
} samples[EDIT_SIZE], *sample;

static void add_places(const uint64_t *words, uint64_t start, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != FILLER &&
            (words[i] || (i > 0 && words[i - 1]) || (i + 1 < count && words[i + 1])))
            ARRAY_PUSH(&sample->places,
                       (struct place){start + i * sizeof *words, (uint64_t *)&words[i]});
}

/* With holes, as the kernel wrote it. Returns its size. */
static size_t unpack_core(const char *name, int into)
{
    static const unsigned char zeros[PAGE];
    AUTO_FREE char *packed = must_format(TEST_DATA "/cores/%s.core.gz", name);
    gzFile file = gzopen(packed, "rb");
    unsigned char page[PAGE];
    off_t at = 0;
    for (int size; (size = gzread(file, page, sizeof page)) > 0; at += size)
        if (memcmp(page, zeros, (size_t)size) != 0 && pwrite(into, page, (size_t)size, at) != size)
            abort();
    gzclose(file);
    if (ftruncate(into, at) != 0)
        abort();
    return (size_t)at;
}

static void load_sample(const char *name)
{
    const int file = memfd_create("core", MFD_CLOEXEC);
    const size_t size = unpack_core(name, file);
    sample->path = must_format("/proc/self/fd/%d", file);
    CLEANUP(image_deinit) struct process_image image;
    if (read_heap_core(sample->path, &image))
        abort();
    unsigned char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ARRAY_FOR_EACH(region, &image.regions)
        ARRAY_FOR_EACH(extent, &region->extents)
            if (region->is_writable)
                add_places(
                    (void *)(bytes + region->source_offset + (extent->start - region->start)),
                    extent->start, (extent->end - extent->start) / sizeof(uint64_t));
}

/* NULL for a choice that is not of the kind that is wanted: of a thread if there is an image, and
 * else of memory. */
static uint64_t *choose_word(uint32_t choice, struct process_image *image)
{
    const uint32_t thread_words = 4;
    if (!image || choice % 32 >= thread_words)
        return !image && choice % 32 >= thread_words
                   ? sample->places.items[choice / 32 % sample->places.count].word
                   : NULL;
    struct image_thread *thread = &image->threads.items[choice / 32 % image->threads.count];
    return (uint64_t *const[]){
        &thread->system_call, &thread->stack_pointer, &thread->thread_pointer,
        &thread->registers.items[choice / 256 % thread->registers.count]}[choice % 32];
}

static uint64_t choose_value(struct cursor *input, uint64_t old)
{
    const uint8_t how = cursor_u8(input);
    const uint32_t number = cursor_u32(input);
    const struct place *other = &sample->places.items[number % sample->places.count];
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

static edit_array apply_edits(struct cursor input, struct process_image *image)
{
    edit_array edits = {0};
    while (cursor_left(&input) > 0) {
        uint64_t *word = choose_word(cursor_u32(&input), image);
        const uint64_t value = choose_value(&input, word ? *word : 0);
        if (word)
            *ARRAY_PUSH(&edits, (struct edit){word, *word})->word = value;
    }
    return edits;
}

/* Returns how many blocks are lost. */
static uint64_t check_graph(const struct heap_graph *graph)
{
    uint64_t lost = 0;
    for (uint32_t i = 0; i < graph->count; i++) {
        lost += block_is_lost(graph, i);
        if (graph->marks[i].state == BLOCK_UNSEEN ||
            blocks_find_start(&graph->layout.blocks, block_at(&graph->layout.blocks, i).start) != i)
            abort();
        struct edges edges = edges_of(&graph->of_blocks, i);
        for (const struct edge *edge; (edge = edges_next(&edges));)
            if (edge->target >= graph->count ||
                edge_word(&edges) * WORD_SIZE >= look_of(graph, i)->size ||
                (graph->marks[i].state == BLOCK_HELD &&
                 graph->marks[edge->target].state != BLOCK_HELD))
                abort();
    }
    const struct residency parts = graph->residency;
    if (parts.in_use + parts.free + parts.stacks + parts.files + parts.other != graph->image->rss ||
        (lost > 0 && graph->layout.is_in_doubt))
        abort();
    return lost;
}

static void check(struct process_image *image)
{
    static struct name_cache *cache;
    cache = cache ?: name_cache_create("/nonexistent");
    CLEANUP(graph_deinit) struct heap_graph graph;
    struct error *error = graph_of_heap(image, &graph);
    if (error) {
        error_free(error);
        return;
    }
    graph_link(&graph, image, true);
    graph_mark(&graph);
    CLEANUP(scan_result_deinit) struct scan_result result;
    if (scan_image(image, &(struct scan_request){cache, .wants_contents = true}, &result, NULL) ||
        result.in_use.blocks != graph.count || result.lost.blocks != check_graph(&graph))
        abort();
    ARRAY_FOR_EACH(holder, &result.holders)
        if (holder->shared_bytes > holder->amount.bytes)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sample = &samples[size % EDIT_SIZE];
    if (!sample->path)
        load_sample(names[size % EDIT_SIZE]);
    AUTO_FREE edit_array edits = apply_edits(cursor_over(data, size), NULL);
    CLEANUP(image_deinit) struct process_image image;
    if (read_heap_core(sample->path, &image))
        abort();
    AUTO_FREE edit_array of_threads = apply_edits(cursor_over(data, size), &image);
    image.snapshot = size % 4 == 3 ? SNAPSHOT_NONE : SNAPSHOT_CORE;
    check(&image);
    for (size_t i = edits.count; i-- > 0;)
        *edits.items[i].word = edits.items[i].old;
    return 0;
}
