#include "unit.h"

#include "scan/names/spans.h"

/* Of three pointers side by side, to blocks of these sizes and no known type. */
static uint64_t length_of_first_span(uint64_t root, uint64_t first, uint64_t last)
{
    const struct unnamed_pointer pointers[] = {{0x5000, (uint32_t)root, root},
                                               {0x5008, (uint32_t)first, first},
                                               {0x5010, (uint32_t)last, last}};
    AUTO_FREE range_array spans = {0};
    find_spans(pointers, COUNT_OF(pointers), &spans);
    return spans.count > 0 ? spans.items[0].end - spans.items[0].start : 0;
}

TEST(a_tree_is_one_variable_though_malloc_made_a_node_larger)
{
    assert_int_equal(length_of_first_span(72, 72, 72), 24);
    assert_int_equal(length_of_first_span(88, 72, 72), 24);
    assert_int_equal(length_of_first_span(72, 88, 72), 24);
}

TEST(pointers_to_unlike_blocks_are_variables_of_their_own)
{
    assert_int_equal(length_of_first_span(72, 104, 24), 0);
    assert_int_equal(length_of_first_span(72, 72, 1000), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_is_one_variable_though_malloc_made_a_node_larger),
        cmocka_unit_test(pointers_to_unlike_blocks_are_variables_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
