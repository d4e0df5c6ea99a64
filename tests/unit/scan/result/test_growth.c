#include "unit.h"

#include "scan/result/growth.h"

#include <math.h>

static void add_variable(struct scan_result *result, uint64_t offset, uint64_t size, uint64_t bytes)
{
    ARRAY_PUSH(&result->holders,
               (struct scan_holder){HOLDER_VARIABLE, "unnamed", "/bin/app", .offset = offset,
                                    .size = size, .amount = {.blocks = 1, .bytes = bytes}});
}

static long rate_of(const struct scan_result *result, size_t holder)
{
    return lround(result->holders.items[holder].bytes_per_second);
}

TEST(a_variable_that_is_taken_for_two_later_has_its_growth_divided)
{
    CLEANUP(scan_result_deinit) struct scan_result earlier = {.time = SECOND};
    CLEANUP(scan_result_deinit) struct scan_result later = {.time = 2 * SECOND};
    add_variable(&earlier, 0x100, 24, 10000);
    add_variable(&later, 0x100, 16, 9900);
    add_variable(&later, 0x110, 8, 1100);
    add_variable(&later, 0x118, 8, 500);
    scan_compare(&earlier, &later);
    assert_int_equal(rate_of(&later, 0), 900);
    assert_int_equal(rate_of(&later, 1), 100);
    assert_int_equal(rate_of(&later, 2), 500);
}

TEST(two_variables_that_are_taken_for_one_later_count_together)
{
    CLEANUP(scan_result_deinit) struct scan_result earlier = {.time = SECOND};
    CLEANUP(scan_result_deinit) struct scan_result later = {.time = 2 * SECOND};
    add_variable(&earlier, 0x100, 16, 9000);
    add_variable(&earlier, 0x110, 8, 1000);
    add_variable(&later, 0x100, 24, 10300);
    scan_compare(&earlier, &later);
    assert_int_equal(rate_of(&later, 0), 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_that_is_taken_for_two_later_has_its_growth_divided),
        cmocka_unit_test(two_variables_that_are_taken_for_one_later_count_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
