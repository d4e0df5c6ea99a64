#include "unit.h"

#include "record/perf/short_snapshots.h"

static struct stack_bounds random_bounds(uint64_t *seed)
{
    uint64_t base = 0x7ffc00000000 + random_below(seed, 1 << 20);
    uint64_t end = (base | 4095) + 1 + 4096 * random_below(seed, 4);
    return (struct stack_bounds){base - 2560 * random_below(seed, 2), base, end, 0};
}

TEST(every_snapshot_reaches_the_base_and_stops_before_the_end)
{
    uint64_t seed = 1;
    size_t planned = 0;
    for (int round = 0; round < 20000; round++) {
        struct stack_bounds bounds = random_bounds(&seed);
        uint32_t full_size = 64 + 8 * (uint32_t)random_below(&seed, 8000);
        struct short_snapshots snapshots = plan_short_snapshots(bounds, full_size);
        uint64_t covered_down_to = snapshots.range.high;
        for (size_t i = 0; i < snapshots.count; i++) {
            struct short_snapshot snapshot = snapshots.items[i];
            assert_int_equal(snapshot.range.high, covered_down_to);
            assert_true(snapshot.range.low < snapshot.range.high);
            assert_true(snapshot.range.low + snapshot.size >= bounds.base);
            assert_true(snapshot.range.high - 1 + snapshot.size <= bounds.end);
            assert_true(snapshot.size < full_size && snapshot.size % 8 == 0);
            covered_down_to = snapshot.range.low;
        }
        assert_int_equal(snapshots.range.low, covered_down_to);
        planned += snapshots.count;
    }
    assert_true(planned > 60000);
}

TEST(bounds_that_leave_no_room_get_none)
{
    assert_int_equal(plan_short_snapshots((struct stack_bounds){8190, 8190, 8192, 0}, 32768).count,
                     0);
    /* A thread may register any address as its list. */
    assert_int_equal(
        plan_short_snapshots((struct stack_bounds){8 - 2560UL, 8, 4096, 0}, 32768).count, 0);
    assert_int_equal(plan_short_snapshots((struct stack_bounds){8, 8, 4096, 0}, 32768).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_snapshot_reaches_the_base_and_stops_before_the_end),
        cmocka_unit_test(bounds_that_leave_no_room_get_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
