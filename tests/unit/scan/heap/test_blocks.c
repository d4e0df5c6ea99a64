#include "unit.h"

#include "scan/heap/blocks.h"

static uint32_t find_naively(const struct block_table *table, uint64_t address)
{
    uint32_t found = NO_BLOCK;
    for (uint32_t i = 0; i < table->list.count; i++)
        if (block_at(table, i).start <= address && address <= block_end(block_at(table, i)))
            found = i;
    return found;
}

TEST(lookups_agree_with_a_linear_search_whatever_the_sizes_and_gaps)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct block_table table = {0};
        uint64_t at = 1 + random_below(&seed, 1000);
        for (uint64_t count = random_below(&seed, 100); count > 0; count--) {
            uint64_t size = random_below(&seed, UINT64_C(1) << random_below(&seed, 30));
            blocks_add(&table, at, size);
            at += MAX(size, 1) + random_below(&seed, UINT64_C(1) << random_below(&seed, 24));
        }
        blocks_index(&table);
        for (uint32_t index = 0; index < table.list.count; index++) {
            const struct scan_block block = block_at(&table, index);
            const uint64_t addresses[] = {
                block.start - 1,  block.start,          block.start + block.size / 2,
                block_end(block), block_end(block) + 1, random_below(&seed, at)};
            for (size_t i = 0; i < COUNT_OF(addresses); i++)
                assert_int_equal(blocks_find(&table, addresses[i]),
                                 find_naively(&table, addresses[i]));
            assert_int_equal(blocks_find_start(&table, block.start), index);
            assert_int_equal(blocks_count_below(&table, block.start), index);
        }
        assert_int_equal(blocks_find(&table, 0), NO_BLOCK);
        assert_int_equal(blocks_find(&table, UINT64_MAX), NO_BLOCK);
        blocks_deinit(&table);
    }
}

TEST(blocks_that_overlap_are_made_disjoint)
{
    struct block_table table = {0};
    blocks_add(&table, UINT64_MAX - 8, 100);
    blocks_add(&table, 300000, 70000);
    blocks_add(&table, 200000, 900000);
    blocks_add(&table, 300000, 80000);
    blocks_add(&table, 1100, 10);
    blocks_add(&table, 1000, 500);
    blocks_add(&table, 1100, 30);
    blocks_index(&table);

    const uint64_t expected[][2] = {{1000, 100}, {1100, 30}, {200000, 100000}, {300000, 80000}};
    assert_int_equal(table.list.count, COUNT_OF(expected));
    for (uint32_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(block_at(&table, i).size, expected[i][1]);
        assert_int_equal(blocks_find_start(&table, expected[i][0]), i);
    }
    blocks_deinit(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups_agree_with_a_linear_search_whatever_the_sizes_and_gaps),
        cmocka_unit_test(blocks_that_overlap_are_made_disjoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
