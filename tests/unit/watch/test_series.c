#include "unit.h"
#include "watch/series.h"

static struct trend trend_of(const uint64_t *values, size_t count)
{
    CLEANUP(series_deinit) struct series series = {0};
    for (size_t i = 0; i < count; i++)
        series_add(&series, i * SECOND, values[i]);
    return series_trend(&series);
}

#define TREND(...) \
    trend_of((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
#define COURSE(...) TREND(__VA_ARGS__).course
#define RATE(...) (float)TREND(__VA_ARGS__).per_second

TEST(shapes_get_their_names)
{
    assert_int_equal(COURSE(5), COURSE_UNKNOWN);
    assert_int_equal(COURSE(5, 5), COURSE_LEVEL);
    assert_int_equal(COURSE(5, 6), COURSE_ROSE);
    assert_int_equal(COURSE(6, 5), COURSE_FELL);
    assert_int_equal(COURSE(5, 6, 7), COURSE_GROWING);
    assert_int_equal(COURSE(1, 9, 2, 9, 3, 9), COURSE_GROWING);
    assert_int_equal(COURSE(1, 9, 9, 9, 9, 9), COURSE_ROSE);
    assert_int_equal(COURSE(1, 1, 1, 1, 1, 1, 1, 2), COURSE_ROSE);
    assert_int_equal(COURSE(1, 9, 1, 9, 1, 9), COURSE_VARIES);
    assert_int_equal(COURSE(1, 1, 9, 1, 1, 1), COURSE_VARIES);
    assert_int_equal(COURSE(1, 9, 1, 1, 1, 1), COURSE_VARIES);
    assert_int_equal(COURSE(9, 9, 7, 5, 3, 3), COURSE_FELL);
}

TEST(a_peak_does_not_set_the_rate)
{
    assert_int_equal(COURSE(10, 900, 900, 20, 20, 20), COURSE_ROSE);
    assert_float_equal(RATE(10, 900, 900, 20, 20, 20), 2, 1e-6F);
    assert_int_equal(COURSE(20, 20, 20, 900, 900, 10), COURSE_FELL);
    assert_float_equal(RATE(20, 20, 20, 900, 900, 10), -2, 1e-6F);
    assert_int_equal(COURSE(24, 24, 24, 24, 31, 24), COURSE_VARIES);
    assert_float_equal(RATE(24, 24, 24, 24, 31, 24), 0, 1e-6F);
    assert_int_equal(COURSE(900, 3, 6, 9, 12, 15), COURSE_GROWING);
    assert_float_equal(RATE(900, 3, 6, 9, 12, 15), 3, 1e-6F);
    assert_float_equal(RATE(0, 3, 6, 9, 12, 900), 3, 1e-6F);
}

TEST(the_rate_always_agrees_with_the_word)
{
    uint64_t seed = 2;
    for (int round = 0; round < 100000; round++) {
        uint64_t values[12];
        size_t count = 2 + random_below(&seed, COUNT_OF(values) - 1);
        for (size_t i = 0; i < count; i++)
            values[i] = random_below(&seed, random_below(&seed, 4) == 0 ? 1000 : 4);
        struct trend trend = trend_of(values, count);
        assert_int_equal(trend.per_second > 0,
                         trend.course == COURSE_GROWING || trend.course == COURSE_ROSE);
        assert_int_equal(trend.per_second < 0, trend.course == COURSE_FELL);
        assert_true(trend.course != COURSE_ROSE || values[count - 1] > values[0]);
        assert_true(trend.course != COURSE_FELL || values[count - 1] < values[0]);
    }
}

TEST(a_slow_leak_shows_under_noise_after_a_week)
{
    CLEANUP(series_deinit) struct series series = {0};
    uint64_t seed = 1;
    for (uint64_t second = 0; second < 7 * 24 * 3600; second++)
        series_add(&series, second * SECOND,
                   4096 * MIB + 100 * second + random_below(&seed, 8 * MIB));
    assert_int_equal(series_trend(&series).course, COURSE_GROWING);
    assert_float_equal((float)series_trend(&series).per_second, 100, 0.1F);
    assert_uint_in_range(series.history.points.count, 3, 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_get_their_names),
        cmocka_unit_test(a_peak_does_not_set_the_rate),
        cmocka_unit_test(the_rate_always_agrees_with_the_word),
        cmocka_unit_test(a_slow_leak_shows_under_noise_after_a_week),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
