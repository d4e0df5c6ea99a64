/* Made-up processes with the heap of glibc 2.43, laid out as its malloc.c declares it, and with
 * what a later release might change. No thread's TLS is known. */
#include "made_up.h"

#include "scan/graph/build.h"

#define DATA UINT64_C(0x500000000000)
#define HEAP UINT64_C(0x560000000000)
#define MAPS UINT64_C(0x7f0000000000)
#define KEY UINT64_C(0x9e3779b97f4a7c15)

enum {
    REGION_SIZE = 1 << 20,
    CACHE_BINS = 76,
    CACHE_DEPTH = 16,
    LOST_SIZE = 5000,
};

struct malloc_state {
    int32_t mutex, flags;
    uint64_t top, last_remainder, bins[254];
    uint32_t binmap[4];
    uint64_t next, next_free, attached_threads, system_mem, max_system_mem;
};

struct malloc_par {
    uint64_t trim_threshold, top_pad, mmap_threshold, arena_test, arena_max;
    int32_t thp_mode;
    uint64_t thp_pagesize, hp_pagesize;
    int32_t hp_flags, n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold;
    uint64_t mmapped_mem, max_mmapped_mem, sbrk_base;
};

struct tcache {
    uint16_t num_slots[CACHE_BINS];
    uint64_t entries[CACHE_BINS];
};

struct data {
    struct malloc_par settings;
    struct malloc_par lookalike; /* other variables, nearer to the arena */
    struct malloc_state arena;
    uint64_t key;
    uint64_t variable; /* the program's */
};

static struct made_up process;
static struct heap_graph graph;
static struct data *data;
static uint64_t mapped_end;

static void *at(uint64_t address)
{
    return made_up_at(&process, address);
}

static uint64_t *words_at(uint64_t address)
{
    return at(address);
}

/* Cuts it from the top chunk. */
static uint64_t allocate(uint64_t size)
{
    const uint64_t chunk = data->arena.top;
    data->arena.top += size + 8;
    words_at(chunk)[1] = (size + 8) | 1;
    words_at(data->arena.top)[1] = (HEAP + REGION_SIZE - data->arena.top) | 1;
    return chunk + 16;
}

static int start_process(void **state)
{
    (void)state;
    process = make_up_process();
    make_up_region(&process, DATA, REGION_SIZE,
                   image_intern_file(&process.image, "/lib/libc.so.6", 1));
    make_up_region(&process, HEAP, REGION_SIZE, NULL);
    make_up_region(&process, MAPS, REGION_SIZE, NULL);
    const uint64_t arena = DATA + offsetof(struct data, arena);
    data = at(DATA);
    *data = (struct data){
        .settings = {.n_mmaps_max = 65536, .sbrk_base = HEAP},
        .arena = {.top = HEAP, .next = arena, .attached_threads = 1, .system_mem = REGION_SIZE},
        .key = KEY};
    for (size_t i = 0; i < COUNT_OF(data->arena.bins); i++)
        data->arena.bins[i] = arena + offsetof(struct malloc_state, top) + i / 2 * 16;
    mapped_end = MAPS;
    allocate(LOST_SIZE);
    return 0;
}

static int end_process(void **state)
{
    (void)state;
    graph_deinit(&graph);
    made_up_deinit(&process);
    return 0;
}

static uint64_t set_mapped_chunk(uint64_t start, uint64_t length, uint64_t offset)
{
    words_at(start + offset)[0] = offset;
    words_at(start + offset)[1] = (length - offset - 16) | 2;
    return start + offset + 16;
}

static uint64_t map(uint64_t length, uint64_t alignment)
{
    const uint64_t start = mapped_end;
    mapped_end += length;
    data->settings.max_n_mmaps = ++data->settings.n_mmaps;
    data->settings.max_mmapped_mem = data->settings.mmapped_mem += length;
    const uint64_t block = align_up(set_mapped_chunk(start, length, 0), alignment);
    return set_mapped_chunk(start, length, block - 16 - start);
}

static struct tcache *make_cache(uint64_t size)
{
    struct tcache *cache = at(data->variable = allocate(size));
    for (size_t bin = 0; bin < CACHE_BINS; bin++)
        cache->num_slots[bin] = CACHE_DEPTH;
    return cache;
}

static void cache_block(struct tcache *cache, unsigned bin, uint64_t size)
{
    const uint64_t block = allocate(size);
    words_at(block)[0] = cache->entries[bin] ^ block >> 12;
    words_at(block)[1] = KEY;
    cache->entries[bin] = block;
    cache->num_slots[bin]--;
}

/* Returns the bytes of the cached chunks. */
static uint64_t fill(struct tcache *cache)
{
    for (int i = 0; i < 3; i++) {
        cache_block(cache, 0, 24);
        cache_block(cache, 63, 1032);
        cache_block(cache, 65, 3000 - 16 * (uint64_t)i);
    }
    return 3 * (32 + 1040 + 2992);
}

/* `warning` is a part of the only one, or NULL if there must be none. */
static void scan(const char *warning)
{
    assert_null(graph_of_heap(read_made_up(&process), &graph));
    graph_link(&graph, &process.image, true);
    graph_mark(&graph);
    assert_int_equal(graph.layout.is_partial, warning != NULL);
    assert_int_equal(graph.layout.warnings.messages.count, warning != NULL);
    assert_true(!warning || strstr(graph.layout.warnings.messages.items[0], warning));
}

static uint64_t lost_bytes(void)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < graph.count; i++)
        bytes += block_is_lost(&graph, i) ? look_of(&graph, i)->size : 0;
    return bytes;
}

static uint64_t size_at(uint64_t start)
{
    const uint32_t index = blocks_find_start(&graph.layout.blocks, start);
    assert_int_not_equal(index, NO_BLOCK);
    return block_at(&graph.layout.blocks, index).size;
}

TEST(mapped_blocks_are_found_at_every_alignment)
{
    uint64_t blocks[12];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = map(16 * PAGE, 16U << i);
    const uint64_t in_huge_pages = map(16 * PAGE, 16);
    words_at(in_huge_pages)[-2] |= 1;
    const uint64_t one_page = map(PAGE, 16);
    data->settings.mmapped_mem += 3 * 16; /* what three calls of realloc leave */
    scan(NULL);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        assert_int_equal(size_at(blocks[i]), 16 * PAGE - (16U << i) - 8);
    assert_int_equal(size_at(in_huge_pages), 16 * PAGE - 24);
    assert_int_equal(size_at(one_page), PAGE - 24);
    assert_int_equal(ranges_overlap(&graph.layout.claimed, MAPS, UINT64_MAX), mapped_end - MAPS);
}

TEST(caches_are_found_with_any_spare_bytes_and_even_empty)
{
    uint64_t cached = 0;
    for (uint64_t spare = 0; spare <= 32; spare += 16) {
        cached += fill(make_cache(sizeof(struct tcache) + spare));
        make_cache(sizeof(struct tcache) + spare);
    }
    scan(NULL);
    assert_int_equal(graph.layout.slack.cached, cached);
    assert_int_equal(graph.layout.blocks.list.count, 1);
    assert_int_equal(lost_bytes(), LOST_SIZE);
}

TEST(a_cache_that_is_being_emptied_has_stale_counts)
{
    struct tcache *cache = make_cache(sizeof *cache);
    const uint64_t cached = fill(cache);
    cache->num_slots[1] = 2;
    scan(NULL);
    assert_int_equal(graph.layout.slack.cached, cached);
}

/* The block that it points to came from a cache, and was never written. */
TEST(a_table_of_the_programs_is_no_cache)
{
    struct tcache *table = at(data->variable = allocate(sizeof *table));
    table->entries[0] = allocate(24);
    words_at(table->entries[0])[0] = table->entries[0] >> 12;
    words_at(data->variable)[1] = allocate(104);
    scan(NULL);
    assert_int_equal(graph.layout.blocks.list.count, 4);
    assert_int_equal(lost_bytes(), LOST_SIZE);
}

TEST(a_cache_of_another_size_is_not_passed_over)
{
    fill(make_cache(2008));
    scan("unknown layout");
    assert_int_equal(lost_bytes(), 0);
}

TEST(a_stale_key_at_the_end_of_a_list_is_no_sign_of_a_cache)
{
    cache_block(&(struct tcache){0}, 0, 24);
    scan(NULL);
    assert_int_equal(lost_bytes(), LOST_SIZE);
}

TEST(what_a_damaged_cache_keeps_is_not_lost)
{
    fill(make_cache(sizeof(struct tcache)));
    struct tcache *damaged = make_cache(sizeof *damaged);
    fill(damaged);
    damaged->entries[1] = 0x1234;
    scan(NULL);
    assert_int_equal(lost_bytes(), LOST_SIZE);
}

TEST(another_header_is_not_passed_over_though_a_thread_runs)
{
    words_at(map(16 * PAGE, 16))[-1] -= 16;
    scan("1 of the 1 large blocks were not found");
}

TEST(a_header_that_says_too_much_accuses_nobody)
{
    words_at(map(16 * PAGE, 16))[-1] += PAGE;
    scan("more memory looks like glibc's heap");
    assert_int_equal(lost_bytes(), 0);
}

TEST(an_older_header_that_says_too_little_is_not_passed_over)
{
    words_at(map(16 * PAGE, 16))[-1] = 15 * PAGE | 2;
    scan("4.0 KiB of the large blocks was not found");
}

/* Amid other memory, as between a runtime's pools. */
static uint64_t map_alone(uint64_t length)
{
    mapped_end += PAGE;
    return map(length, 16);
}

static void add_false_header(uint64_t length)
{
    set_mapped_chunk(mapped_end + PAGE, length, 0);
    mapped_end += PAGE + length;
}

TEST(a_false_header_costs_no_real_block)
{
    map_alone(8 * PAGE);
    add_false_header(16 * PAGE);
    map_alone(32 * PAGE);
    scan(NULL);
    assert_int_equal(lost_bytes(), LOST_SIZE + 40 * PAGE - 2 * 24);
}

TEST(several_cost_none_that_is_larger_than_they_are)
{
    add_false_header(8 * PAGE);
    map_alone(32 * PAGE);
    add_false_header(16 * PAGE);
    scan(NULL);
    assert_int_equal(lost_bytes(), LOST_SIZE + 32 * PAGE - 24);
}

TEST(one_that_cannot_be_told_from_a_real_block_is_not_accused)
{
    add_false_header(16 * PAGE);
    map_alone(16 * PAGE);
    scan("1 of the 1 large blocks were not found");
    assert_int_equal(lost_bytes(), LOST_SIZE);
}

TEST(a_thread_may_have_yet_to_book_its_mapping)
{
    map(16 * PAGE, 16);
    ARRAY_PUSH(&process.image.threads.items[0].registers, map(16 * PAGE, 16) - 16);
    data->settings.n_mmaps = 1;
    data->settings.mmapped_mem = 16 * PAGE;
    scan(NULL);
}

TEST(totals_that_are_not_found_are_not_passed_over)
{
    data->settings = (struct malloc_par){0};
    scan("the walk cannot be checked");
    assert_int_equal(lost_bytes(), 0);
}

TEST(a_number_that_is_a_chunks_address_is_not_the_heaps_start)
{
    data->variable = allocate(LOST_SIZE);
    data->lookalike = (struct malloc_par){.no_dyn_threshold = 1, .sbrk_base = data->arena.top};
    for (int32_t limit = 0; limit <= 65536; limit += 65536) {
        data->settings.n_mmaps_max = limit;
        data->settings.no_dyn_threshold = limit == 0;
        graph_deinit(&graph);
        scan(NULL);
        assert_int_equal(lost_bytes(), LOST_SIZE);
    }
}

TEST(a_structure_that_points_to_its_own_start_is_no_arena)
{
    const uint64_t start = DATA + REGION_SIZE / 2;
    words_at(start + offsetof(struct malloc_state, next))[0] = start;
    scan(NULL);
    assert_int_equal(graph.layout.arenas, 1);
}

#define WITH_PROCESS(test) cmocka_unit_test_setup_teardown(test, start_process, end_process)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PROCESS(mapped_blocks_are_found_at_every_alignment),
        WITH_PROCESS(caches_are_found_with_any_spare_bytes_and_even_empty),
        WITH_PROCESS(a_cache_that_is_being_emptied_has_stale_counts),
        WITH_PROCESS(a_table_of_the_programs_is_no_cache),
        WITH_PROCESS(a_cache_of_another_size_is_not_passed_over),
        WITH_PROCESS(a_stale_key_at_the_end_of_a_list_is_no_sign_of_a_cache),
        WITH_PROCESS(what_a_damaged_cache_keeps_is_not_lost),
        WITH_PROCESS(another_header_is_not_passed_over_though_a_thread_runs),
        WITH_PROCESS(a_header_that_says_too_much_accuses_nobody),
        WITH_PROCESS(an_older_header_that_says_too_little_is_not_passed_over),
        WITH_PROCESS(a_false_header_costs_no_real_block),
        WITH_PROCESS(several_cost_none_that_is_larger_than_they_are),
        WITH_PROCESS(one_that_cannot_be_told_from_a_real_block_is_not_accused),
        WITH_PROCESS(a_thread_may_have_yet_to_book_its_mapping),
        WITH_PROCESS(totals_that_are_not_found_are_not_passed_over),
        WITH_PROCESS(a_number_that_is_a_chunks_address_is_not_the_heaps_start),
        WITH_PROCESS(a_structure_that_points_to_its_own_start_is_no_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
