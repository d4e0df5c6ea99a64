#include "report/html/thinning.h"
#include "unit.h"

static size_t count_if(const scatter_point_array *points, uint64_t size, uint32_t series)
{
    size_t count = 0;
    ARRAY_FOR_EACH(point, points)
        count += point->size == size && point->series == series;
    return count;
}

TEST(what_is_rare_in_series_size_or_time_is_kept)
{
    scatter_point_array points = {0};
    for (uint64_t x = 0; x < 100000; x++)
        ARRAY_PUSH(&points, (struct scatter_point){x, x % 10000 == 7 ? 5000 : 32, x % 9999 == 3});
    for (uint64_t second = 1; second <= 20; second++)
        ARRAY_PUSH(&points, (struct scatter_point){second * 100000000, 32, 0});

    thin_points(&points, 1000);
    assert_uint_in_range(points.count, 900, 1000);
    assert_int_equal(count_if(&points, 5000, 0), 10);
    assert_int_equal(count_if(&points, 32, 1), 11);
    assert_int_equal(points.items[points.count - 20].x, 100000000);
    ARRAY_FREE(&points);
}

TEST(the_limit_and_the_order_hold_and_no_series_vanishes)
{
    uint64_t seed = 1;
    for (int round = 0; round < 60; round++) {
        uint32_t series_count = 1 + (uint32_t)random_below(&seed, 60);
        size_t limit = series_count + random_below(&seed, 400);
        size_t count = series_count + random_below(&seed, 2000);
        uint64_t step = UINT64_C(1) << random_below(&seed, 53);
        scatter_point_array points = {0};
        for (size_t i = 0; i < count; i++)
            ARRAY_PUSH(&points,
                       (struct scatter_point){i * step, UINT64_MAX >> random_below(&seed, 64),
                                              (uint32_t)(i % series_count)});

        thin_points(&points, limit);
        assert_uint_in_range(points.count, count <= limit ? count : limit / 2, MIN(count, limit));
        uint64_t seen = 0;
        for (size_t i = 0; i < points.count; i++) {
            assert_true(i == 0 || points.items[i - 1].x < points.items[i].x);
            seen |= UINT64_C(1) << points.items[i].series;
        }
        assert_int_equal(seen, (UINT64_C(1) << series_count) - 1);
        ARRAY_FREE(&points);
    }
}

TEST(steady_series_get_no_false_period_and_the_largest_the_most_points)
{
    enum {
        LENGTH = 200000,
        BINS = 50
    };
    scatter_point_array points = {0};
    for (uint64_t x = 0; x < LENGTH; x++)
        ARRAY_PUSH(&points,
                   (struct scatter_point){x, 32, x % 2 ? 0 : 1 + (uint32_t)(x / 2 % 1000)});

    thin_points(&points, 5000);
    size_t in_bin[BINS] = {0};
    ARRAY_FOR_EACH(point, &points)
        in_bin[point->x * BINS / LENGTH]++;
    for (size_t bin = 0; bin < BINS; bin++)
        assert_uint_in_range(in_bin[bin], points.count / BINS / 2, points.count / BINS * 3 / 2);
    assert_uint_in_range(count_if(&points, 32, 0), 500, 2500);
    ARRAY_FREE(&points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_rare_in_series_size_or_time_is_kept),
        cmocka_unit_test(the_limit_and_the_order_hold_and_no_series_vanishes),
        cmocka_unit_test(steady_series_get_no_false_period_and_the_largest_the_most_points),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
