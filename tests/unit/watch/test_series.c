#include "unit.h"
#include "watch/series.h"

static enum course course_of(const uint64_t *values, size_t count)
{
    CLEANUP(series_deinit) struct series series = {0};
    for (size_t i = 0; i < count; i++)
        series_add(&series, i * SECOND, values[i]);
    return series_course(&series);
}

#define COURSE(...) \
    course_of((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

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

TEST(a_slow_leak_shows_under_noise_after_a_week)
{
    CLEANUP(series_deinit) struct series series = {0};
    uint64_t seed = 1;
    for (uint64_t second = 0; second < 7 * 24 * 3600; second++)
        series_add(&series, second * SECOND,
                   4096 * MIB + 100 * second + random_below(&seed, 8 * MIB));
    assert_int_equal(series_course(&series), COURSE_GROWING);
    assert_float_equal((float)series_per_second(&series), 100, 0.1F);
    assert_in_range(series.history.points.count, 3, 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_get_their_names),
        cmocka_unit_test(a_slow_leak_shows_under_noise_after_a_week),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
