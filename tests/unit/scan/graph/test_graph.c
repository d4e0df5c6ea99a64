/* Made-up heaps, against what their pointers imply by brute force. */
#include "made_up.h"

#include "scan/graph/build.h"
#include "scan/result/scan.h"

enum {
    WORDS = 4, /* of a block; a word of nothing follows each */
    STRIDE = WORDS + 1,
    MAX_COUNT = 24
};

static uint64_t base = UINT64_C(0x7f1200000000);

/* Block 0 is not given, so its words are the roots. */
struct model {
    struct made_up process;
    uint64_t *words;
    uint32_t count;
};

static uint64_t address_of(uint32_t block)
{
    return base + (uint64_t)block * STRIDE * sizeof(uint64_t);
}

static struct model model_of(uint32_t count)
{
    struct model model = {make_up_process(), .count = count};
    model.words = make_up_region(&model.process, base, address_of(count) - base, NULL);
    return model;
}

/* In the table, block i of the model is at i - 1. */
static struct block_table blocks_of(const struct model *model)
{
    struct block_table table = {0};
    for (uint32_t i = 1; i < model->count; i++)
        blocks_add(&table, address_of(i), WORDS * sizeof(uint64_t));
    return table;
}

static struct heap_graph graph_of(struct model *model)
{
    struct block_table table = blocks_of(model);
    struct heap_graph graph;
    graph_of_blocks(read_made_up(&model->process), &table, &graph);
    graph_link(&graph, &model->process.image, false);
    graph_mark(&graph);
    return graph;
}

static enum block_state expected_state(bool leads[][MAX_COUNT], uint32_t count, uint32_t block)
{
    if (leads[0][block])
        return BLOCK_HELD;
    enum block_state state = BLOCK_LOST_HEAD;
    for (uint32_t other = 1; other < count; other++) {
        if (other != block && leads[other][block] && !leads[block][other])
            return BLOCK_LOST_BELOW;
        if (other != block && leads[other][block])
            state = BLOCK_LOST_CYCLE;
    }
    return state;
}

/* The search for owners goes its own way through the graph, and must come to the same blocks. */
static void assert_owners_agree(struct model *model, const struct heap_graph *graph)
{
    struct block_table table = blocks_of(model);
    CLEANUP(name_cache_destroy) struct name_cache *names = name_cache_create(NULL);
    CLEANUP(scan_result_deinit) struct scan_result result;
    AUTO_FREE block_fates fates = {0};
    assert_null(scan_image(read_made_up(&model->process),
                           &(struct scan_request){names, .traced = &table}, &result, &fates));
    assert_int_equal(result.in_use.blocks, graph->count);
    assert_int_equal(fates.count, graph->count);
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct block_kind *kind = &result.kinds.items[fates.items[i].kind];
        assert_int_equal(kind->is_lost, block_is_lost(graph, i));
        assert_true(kind->is_lost || result.holders.items[kind->owner].kind == HOLDER_MEMORY);
    }
}

TEST(states_agree_with_the_transitive_closure)
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct model model = model_of(2 + (uint32_t)random_below(&seed, MAX_COUNT - 1));
        const uint32_t count = model.count;
        bool leads[MAX_COUNT][MAX_COUNT] = {0};
        const uint64_t density = 1 + random_below(&seed, 5);
        for (uint32_t i = 0; i < count * WORDS; i++) {
            if (random_below(&seed, 10) >= density)
                continue;
            uint32_t target = 1 + (uint32_t)random_below(&seed, count - 1);
            model.words[i / WORDS * STRIDE + i % WORDS] =
                address_of(target) + random_below(&seed, 3);
            leads[i / WORDS][target] = true;
        }
        for (uint32_t via = 0; via < count; via++)
            for (uint32_t i = 0; i < count * count; i++)
                leads[i / count][i % count] |= leads[i / count][via] && leads[via][i % count];

        struct heap_graph graph = graph_of(&model);
        for (uint32_t i = 1; i < count; i++)
            assert_int_equal(graph.marks[i - 1].state, expected_state(leads, count, i));
        assert_owners_agree(&model, &graph);
        graph_deinit(&graph);
        made_up_deinit(&model.process);
    }
}

static uint32_t count_in_state(struct model *model, enum block_state state)
{
    struct heap_graph graph = graph_of(model);
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph.count; i++)
        count += graph.marks[i].state == state;
    graph_deinit(&graph);
    return count;
}

TEST(a_long_ring_is_one_cycle_unless_memory_is_missing)
{
    const uint32_t length = 300000;
    struct model model = model_of(length + 1);
    for (uint32_t i = 1; i <= length; i++)
        model.words[i * STRIDE] = address_of(i % length + 1);
    assert_int_equal(count_in_state(&model, BLOCK_LOST_CYCLE), length);
    model.process.image.is_partial = true;
    assert_int_equal(count_in_state(&model, BLOCK_UNPROVEN), length);
    made_up_deinit(&model.process);
}

TEST(a_wide_tree_is_held)
{
    struct model model = model_of(20000);
    for (uint32_t i = 1; i < model.count; i++) {
        uint32_t parent = (i - 1) / WORDS;
        model.words[(parent ? model.count - parent : 0) * STRIDE + (i - 1) % WORDS] =
            address_of(model.count - i);
    }
    struct heap_graph graph = graph_of(&model);
    assert_int_equal(count_in_state(&model, BLOCK_HELD), model.count - 1);
    assert_owners_agree(&model, &graph);
    graph_deinit(&graph);
    made_up_deinit(&model.process);
}

TEST(a_packed_list_is_held_at_every_offset)
{
    struct model model = model_of(100);
    for (uint32_t i = 0; i < 90; i++) {
        uint64_t next = address_of(i + 1);
        memcpy((char *)&model.words[i * STRIDE] + i % 23, &next, sizeof next);
    }
    assert_int_equal(count_in_state(&model, BLOCK_HELD), 90);
    made_up_deinit(&model.process);
}

/* Each block leads to the next alone, so one word that is not kept loses all the rest. */
static void assert_list_is_held(uint64_t start, uint64_t seed)
{
    const uint32_t length = 60000; /* over several parts and jobs, so at every place in a page */
    base = start;
    struct model model = model_of(length + 1);
    const int spare = __builtin_clzll(address_of(length));
    for (uint32_t i = 0; i < length; i++) {
        uint64_t *words = &model.words[i * STRIDE];
        const uint64_t next = address_of(i + 1);
        const uint64_t form = random_below(&seed, 4);
        const uint64_t shift = base < HIGH_ADDRESS ? 8 + 8 * random_below(&seed, 2)
                                                   : 1 + random_below(&seed, (uint64_t)spare);
        const uint64_t forms[] = {next + random_below(&seed, 24),
                                  next | random_below(&seed, 65536) << 48,
                                  next << shift | random_below(&seed, UINT64_C(1) << shift), next};
        memcpy((char *)words +
                   (form == 3 ? random_below(&seed, 24) : 8 * random_below(&seed, WORDS)),
               &forms[form], WORD_SIZE);
    }
    assert_int_equal(count_in_state(&model, BLOCK_HELD), length);
    made_up_deinit(&model.process);
}

TEST(every_form_of_pointer_is_kept_wherever_the_heap_is)
{
    const uint64_t starts[] = {0x1a2b000,      0xbfe00000,     0x2aaaaac00000, 0x55fffff00000,
                               0x7f1200003000, 0xaaaad0000000, 0xffff80000000};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        assert_list_is_held(starts[i], i + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_agree_with_the_transitive_closure),
        cmocka_unit_test(a_long_ring_is_one_cycle_unless_memory_is_missing),
        cmocka_unit_test(a_wide_tree_is_held),
        cmocka_unit_test(a_packed_list_is_held_at_every_offset),
        cmocka_unit_test(every_form_of_pointer_is_kept_wherever_the_heap_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
