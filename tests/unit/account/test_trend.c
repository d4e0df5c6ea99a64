#include "unit.h"

#include "account/trend.h"

#include <math.h>

enum {
    READINGS = 601 /* ten a second, for a minute */
};

/* 100 MiB, and then `slope` a second from `from` until `until`, under a saw-tooth. */
struct shape {
    double slope, from, until;
    double tooth, period, phase;
};

static struct memory_trend trend_of_shape(struct shape shape)
{
    struct level levels[READINGS];
    for (size_t i = 0; i < READINGS; i++) {
        const double time = (double)i / 10;
        const double rise = shape.slope * fmax(fmin(time, shape.until) - shape.from, 0);
        const double tooth =
            shape.tooth > 0 ? shape.tooth * fmod(time / shape.period + shape.phase, 1) : 0;
        levels[i] = (struct level){SECOND + i * SECOND / 10, 100 * MIB + rise + tooth};
    }
    return trend_of(levels, READINGS);
}

static struct shape random_saw_tooth(uint64_t *seed)
{
    return (struct shape){.tooth = (double)(4 + random_below(seed, 60)) * MIB,
                          .period = 2 + (double)random_below(seed, 150) / 10,
                          .phase = (double)random_below(seed, 100) / 100};
}

TEST(a_straight_rise_has_its_slope)
{
    const struct memory_trend trend = trend_of_shape((struct shape){10 * KIB, .until = 60});
    assert_int_equal(trend.direction, DIRECTION_RISING);
    assert_int_equal(lround(trend.per_second), 10 * KIB);
}

TEST(a_saw_tooth_is_level_wherever_the_watch_begins_and_ends)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        const struct memory_trend trend = trend_of_shape(random_saw_tooth(&seed));
        assert_int_equal(trend.direction, DIRECTION_LEVEL);
        assert_int_equal(lround(trend.per_second), 0);
    }
}

TEST(a_leak_under_a_saw_tooth_has_its_own_slope)
{
    uint64_t seed = 2;
    for (int round = 0; round < 500; round++) {
        struct shape shape = random_saw_tooth(&seed);
        shape.slope = shape.tooth / 20;
        shape.until = 60;
        const struct memory_trend trend = trend_of_shape(shape);
        assert_int_equal(trend.direction, DIRECTION_RISING);
        assert_uint_in_range(lround(100 * trend.per_second / shape.slope), 85, 115);
    }
}

TEST(a_leak_that_is_missed_is_no_larger_than_what_is_said_to_hide)
{
    uint64_t seed = 3;
    for (int round = 0; round < 500; round++) {
        struct shape shape = random_saw_tooth(&seed);
        shape.slope = shape.tooth / (double)(20 + random_below(&seed, 200));
        shape.until = 60;
        const struct memory_trend trend = trend_of_shape(shape);
        assert_true(trend.direction != DIRECTION_LEVEL || 60 * shape.slope <= 1.1 * trend.hidden);
    }
}

TEST(a_cache_that_fills_has_levelled_and_a_late_step_is_uneven)
{
    const struct memory_trend cache = trend_of_shape((struct shape){MIB, .until = 25});
    assert_int_equal(cache.direction, DIRECTION_LEVELLED);
    assert_uint_in_range(cache.level_for / SECOND, 35, 36);
    assert_int_equal(trend_of_shape((struct shape){20 * MIB, .from = 50, .until = 51}).direction,
                     DIRECTION_UNEVEN);
}

TEST(a_fall_and_a_few_stray_pages_are_no_growth)
{
    assert_int_equal(trend_of_shape((struct shape){-1e6, .until = 60}).direction, DIRECTION_LEVEL);
    assert_int_equal(trend_of_shape((struct shape){400, .until = 60}).direction, DIRECTION_LEVEL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_straight_rise_has_its_slope),
        cmocka_unit_test(a_saw_tooth_is_level_wherever_the_watch_begins_and_ends),
        cmocka_unit_test(a_leak_under_a_saw_tooth_has_its_own_slope),
        cmocka_unit_test(a_leak_that_is_missed_is_no_larger_than_what_is_said_to_hide),
        cmocka_unit_test(a_cache_that_fills_has_levelled_and_a_late_step_is_uneven),
        cmocka_unit_test(a_fall_and_a_few_stray_pages_are_no_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
