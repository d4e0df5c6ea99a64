/* Made-up heaps, against what their pointers imply by brute force. */
#include "unit.h"

#include "arch/arch.h"
#include "scan/graph/build.h"

enum {
    WORDS = 4, /* of a block; a word of nothing follows each */
    STRIDE = WORDS + 1,
    MAX_COUNT = 24
};

#define BASE UINT64_C(0x7f1200000000)

/* Block 0 is not given, so its words are the roots. */
struct model {
    struct process_image image;
    uint64_t *words;
    uint32_t count;
};

static uint64_t address_of(uint32_t block)
{
    return BASE + (uint64_t)block * STRIDE * sizeof(uint64_t);
}

static struct model model_of(uint32_t count)
{
    struct model model = {.image.arch = arch_host(), .count = count};
    struct image_region region = {
        .start = BASE, .end = address_of(count), .label = must_strdup("")};
    model.words = (void *)image_reserve(&model.image, region.end - region.start);
    region.bytes = (void *)model.words;
    region_add_extent(&region, region.start, region.end);
    ARRAY_PUSH(&model.image.regions, region);
    ARRAY_PUSH(&model.image.threads, (struct image_thread){.tid = 1});
    return model;
}

/* In the graph, block i of the model is at i - 1. */
static struct heap_graph graph_of(const struct model *model)
{
    struct block_table table = {0};
    for (uint32_t i = 1; i < model->count; i++)
        blocks_add(&table, address_of(i), WORDS * sizeof(uint64_t));
    struct heap_graph graph;
    assert_null(graph_of_blocks(&model->image, &table, &graph));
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

static void assert_links_lead_back(const struct model *model, const struct heap_graph *graph)
{
    AUTO_FREE uint32_t *places = must_alloc(model->count, sizeof *places);
    for (uint32_t first = 0, i = 0; i + 1 < model->count; i++) {
        const uint32_t index = graph->order[i];
        const struct scan_block *block = &graph->layout.blocks.list.items[index];
        const struct link link = graph->links[index];
        assert_int_equal(places[index], 0);
        places[index] = i + 1;
        assert_int_equal(block->state == BLOCK_HELD, i < graph->held_count);
        if (link.parent == NO_BLOCK) {
            assert_true(block->state == BLOCK_LOST_HEAD || block->state == BLOCK_LOST_CYCLE);
            first = i;
            continue;
        }
        const uint64_t *parent = block->follows_root ? graph->roots.items[link.parent].words
                                                     : &model->words[(link.parent + 1) * STRIDE];
        assert_uint_in_range(parent[link.word], block->start, block_end(block) - 1);
        assert_true(block->follows_root || places[link.parent] > first);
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
            assert_int_equal(graph.layout.blocks.list.items[i - 1].state,
                             expected_state(leads, count, i));
        assert_links_lead_back(&model, &graph);
        graph_deinit(&graph);
        image_deinit(&model.image);
    }
}

static uint32_t count_in_state(const struct model *model, enum block_state state)
{
    struct heap_graph graph = graph_of(model);
    uint32_t count = 0;
    ARRAY_FOR_EACH(block, &graph.layout.blocks.list)
        count += block->state == state;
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
    model.image.is_partial = true;
    assert_int_equal(count_in_state(&model, BLOCK_UNPROVEN), length);
    image_deinit(&model.image);
}

TEST(a_wide_tree_keeps_parents_before_children)
{
    struct model model = model_of(20000);
    for (uint32_t i = 1; i < model.count; i++) {
        uint32_t parent = (i - 1) / WORDS;
        model.words[(parent ? model.count - parent : 0) * STRIDE + (i - 1) % WORDS] =
            address_of(model.count - i);
    }
    struct heap_graph graph = graph_of(&model);
    assert_int_equal(graph.held_count, model.count - 1);
    assert_links_lead_back(&model, &graph);
    graph_deinit(&graph);
    image_deinit(&model.image);
}

TEST(a_packed_list_is_held_at_every_offset)
{
    struct model model = model_of(100);
    for (uint32_t i = 0; i < 90; i++) {
        uint64_t next = address_of(i + 1);
        memcpy((char *)&model.words[i * STRIDE] + i % 23, &next, sizeof next);
    }
    assert_int_equal(count_in_state(&model, BLOCK_HELD), 90);
    image_deinit(&model.image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_agree_with_the_transitive_closure),
        cmocka_unit_test(a_long_ring_is_one_cycle_unless_memory_is_missing),
        cmocka_unit_test(a_wide_tree_keeps_parents_before_children),
        cmocka_unit_test(a_packed_list_is_held_at_every_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
