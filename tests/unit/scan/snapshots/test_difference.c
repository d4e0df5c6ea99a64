#include "unit.h"

#include "scan/snapshots/difference.h"

#include <inttypes.h>
#include <math.h>

static void add_variable(struct scan_result *result, uint64_t offset, uint64_t size, uint64_t bytes)
{
    AUTO_FREE char *name = must_format("app+%#" PRIx64, offset);
    ARRAY_PUSH(&result->holders,
               (struct scan_holder){HOLDER_VARIABLE, scan_result_keep(result, name), "/bin/app",
                                    .offset = offset, .size = size,
                                    .amount = {.blocks = 1, .bytes = bytes}});
}

static long rate_of(const struct scan_result *earlier, const struct scan_result *later,
                    size_t holder)
{
    CLEANUP(scan_difference_deinit) struct scan_difference difference;
    scan_difference_init(&difference, later, earlier, later, SECOND);
    return lround(rate_of_row(&difference, SCAN_HOLDERS, holder));
}

TEST(a_variable_that_is_taken_for_two_later_has_its_growth_divided)
{
    CLEANUP(scan_result_deinit) struct scan_result earlier = {0};
    CLEANUP(scan_result_deinit) struct scan_result later = {0};
    add_variable(&earlier, 0x100, 24, 10000);
    add_variable(&later, 0x100, 16, 9900);
    add_variable(&later, 0x110, 8, 1100);
    add_variable(&later, 0x118, 8, 500);
    assert_int_equal(rate_of(&earlier, &later, 0), 900);
    assert_int_equal(rate_of(&earlier, &later, 1), 100);
    assert_int_equal(rate_of(&earlier, &later, 2), 500);
}

TEST(two_variables_that_are_taken_for_one_later_count_together)
{
    CLEANUP(scan_result_deinit) struct scan_result earlier = {0};
    CLEANUP(scan_result_deinit) struct scan_result later = {0};
    add_variable(&earlier, 0x100, 16, 9000);
    add_variable(&earlier, 0x110, 8, 1000);
    add_variable(&later, 0x100, 24, 10300);
    assert_int_equal(rate_of(&earlier, &later, 0), 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_that_is_taken_for_two_later_has_its_growth_divided),
        cmocka_unit_test(two_variables_that_are_taken_for_one_later_count_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
