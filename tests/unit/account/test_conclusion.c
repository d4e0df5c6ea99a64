/* Conclusions from the kernel's counters alone, over times that no live test could wait for. */
#include "unit.h"

#include "account/conclusion.h"

#include <math.h>

enum {
    STEPS = 100
};

/* A process of 100 MiB, with 900 MiB left in its cgroup. The rates are per second. */
struct story {
    double seconds;
    double rates[MEMORY_CLASSES];
    double address_rate;
    uint64_t address_room; /* under an rlimit, or 0 */
};

static struct conclusion conclude(struct story course)
{
    static const struct scan_change no_scans;
    struct readings readings = {.limit_kind = LIMIT_CGROUP,
                                .memory = {.limit = 1000 * MIB, .room = 900 * MIB}};
    for (int step = 0; step <= STEPS; step++) {
        const double time = course.seconds * step / STEPS;
        struct reading reading = {
            .time = SECOND + (nanoseconds)(time * SECOND),
            .bytes[MEMORY_ANONYMOUS] = 100 * MIB,
            .processes = 1,
            .addresses = {.limit = course.address_room ? 2 * course.address_room : UINT64_MAX,
                          .room = (course.address_room ?: UINT64_MAX) -
                                  (uint64_t)(course.address_rate * time)}};
        for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++)
            reading.bytes[sort] += (uint64_t)(course.rates[sort] * time);
        ARRAY_PUSH(&readings.list, reading);
    }
    struct conclusion conclusion;
    conclude_from_scans(&conclusion, &no_scans, &readings);
    ARRAY_FREE(&readings.list);
    return conclusion;
}

TEST(a_day_of_level_memory_is_steady_and_a_second_is_not)
{
    CLEANUP(conclusion_deinit) struct conclusion day = conclude((struct story){.seconds = 86400});
    assert_int_equal(day.state, STATE_STEADY);
    assert_true(day.hidden_rate > 0 && day.hidden_rate < 10);
    assert_true(isnan(day.seconds_to_limit));
    CLEANUP(conclusion_deinit) struct conclusion second = conclude((struct story){.seconds = 1});
    assert_int_equal(second.ground, GROUND_TOO_SHORT);
}

TEST(it_is_not_steady_while_a_hidden_leak_could_reach_the_limit_within_the_hour)
{
    /* 128 KiB in 10 s would fill 900 MiB in 20 hours, but 6 MiB in 8 minutes. */
    static const struct scan_change no_scans;
    struct reading list[STEPS + 1];
    for (size_t i = 0; i <= STEPS; i++)
        list[i] = (struct reading){.time = SECOND + i * SECOND / 10, .bytes = {100 * MIB}};
    struct readings readings = {{.items = list, .count = STEPS + 1},
                                LIMIT_CGROUP,
                                .memory = {.limit = 106 * MIB, .room = 6 * MIB}};
    CLEANUP(conclusion_deinit) struct conclusion tight;
    conclude_from_scans(&tight, &no_scans, &readings);
    assert_int_equal(tight.state, STATE_UNDECIDED);
    CLEANUP(conclusion_deinit) struct conclusion roomy = conclude((struct story){.seconds = 10});
    assert_int_equal(roomy.state, STATE_STEADY);
}

TEST(the_time_left_is_the_room_at_the_end_over_the_rate)
{
    CLEANUP(conclusion_deinit)
    struct conclusion found = conclude((struct story){100, .rates = {MIB}});
    assert_int_equal(found.state, STATE_GROWTH);
    assert_int_equal(found.limit_kind, LIMIT_CGROUP);
    assert_int_equal(found.limit, 1000 * MIB);
    assert_int_equal(lround(found.seconds_to_limit), 800);
}

TEST(the_limit_is_the_one_that_is_reached_first)
{
    CLEANUP(conclusion_deinit)
    struct conclusion fast = conclude((struct story){100, {MIB}, 10 * MIB, 4000 * MIB});
    assert_int_equal(fast.limit_kind, LIMIT_ADDRESSES);
    assert_int_equal(lround(fast.seconds_to_limit), 300);
    CLEANUP(conclusion_deinit)
    struct conclusion slow = conclude((struct story){100, {MIB}, MIB, 4000 * MIB});
    assert_int_equal(slow.limit_kind, LIMIT_CGROUP);
}

TEST(pages_of_files_lead_to_no_limit)
{
    CLEANUP(conclusion_deinit)
    struct conclusion found = conclude((struct story){100, .rates[MEMORY_FILES] = MIB});
    assert_int_equal(found.row->kind, ROW_FILES);
    assert_true(isnan(found.seconds_to_limit));
}

TEST(code_that_is_mapped_again_is_no_growth)
{
    CLEANUP(conclusion_deinit)
    struct conclusion alone = conclude((struct story){10, .rates[MEMORY_FILES] = 64 * KIB});
    assert_int_equal(alone.state, STATE_STEADY);
    assert_int_equal(lround(alone.account.bytes), 100 * MIB + 640 * KIB);
    CLEANUP(conclusion_deinit)
    struct conclusion beside = conclude((struct story){10, .rates = {32 * KIB, 0, 64 * KIB}});
    assert_int_equal(beside.row->kind, ROW_UNEXPLAINED);
    assert_int_equal(lround(beside.account.rate), 96 * KIB);
}

TEST(the_rows_add_up_and_the_fastest_leads)
{
    uint64_t seed = 1;
    /* Without a scan, nothing says what anonymous memory is. */
    const enum row_kind kinds[MEMORY_CLASSES] = {ROW_UNEXPLAINED, ROW_SHARED, ROW_FILES};
    for (int round = 0; round < 200; round++) {
        struct story course = {.seconds = 100};
        for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++)
            course.rates[sort] = (double)random_below(&seed, 100) * KIB;
        const uint64_t fastest = random_below(&seed, MEMORY_CLASSES);
        course.rates[fastest] += 100 * KIB;
        const double rate = course.rates[0] + course.rates[1] + course.rates[2];
        CLEANUP(conclusion_deinit) struct conclusion found = conclude(course);
        double bytes = 0;
        double rates = 0;
        ARRAY_FOR_EACH(row, &found.account.rows) {
            bytes += row->bytes;
            rates += row->rate;
        }
        assert_int_equal(lround(bytes), lround(100 * MIB + 100 * rate));
        assert_int_equal(lround(rates), lround(rate));
        assert_int_equal(found.row->kind, kinds[fastest]);
        assert_true(fabs(found.share - course.rates[fastest] / rate) < 1e-6);
    }
}

/* Two scans, 2 s apart, find 1 MiB more. The last reading comes 0.1 s after the second. */
static double rate_beside_scans(uint64_t gain_by_readings, uint64_t gain_afterwards)
{
    struct stored_scan both[2];
    for (size_t i = 0; i < 2; i++)
        both[i] =
            (struct stored_scan){.moment = i ? SCAN_AT_END : SCAN_BEFORE,
                                 .time = (1 + 2 * i) * SECOND,
                                 .result = {.pid = 1,
                                            .is_traced_only = true,
                                            .resident = {(1 + i) * MIB, .other = (1 + i) * MIB}}};
    CLEANUP(scan_change_deinit) struct scan_change change;
    scan_change_init(&change, &(stored_scans){both, 2, 0}, 0, &(struct number_set){0});
    struct reading list[22];
    for (size_t i = 0; i < 22; i++)
        list[i] = (struct reading){
            SECOND + i * SECOND / 10, {MIB + gain_by_readings * MIN(i, 20) / 20}, .processes = 1};
    list[21].bytes[MEMORY_ANONYMOUS] += gain_afterwards;
    CLEANUP(conclusion_deinit) struct conclusion found;
    conclude_from_scans(&found, &change, &(struct readings){.list = {list, 22, 0}});
    return found.account.rate;
}

TEST(what_grows_after_the_last_scan_is_not_missed_by_the_scans)
{
    assert_int_equal(lround(rate_beside_scans(MIB, MIB)), MIB / 2);
    assert_int_equal(lround(rate_beside_scans(21 * MIB, 0)), 10 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_day_of_level_memory_is_steady_and_a_second_is_not),
        cmocka_unit_test(
            it_is_not_steady_while_a_hidden_leak_could_reach_the_limit_within_the_hour),
        cmocka_unit_test(the_time_left_is_the_room_at_the_end_over_the_rate),
        cmocka_unit_test(the_limit_is_the_one_that_is_reached_first),
        cmocka_unit_test(pages_of_files_lead_to_no_limit),
        cmocka_unit_test(code_that_is_mapped_again_is_no_growth),
        cmocka_unit_test(the_rows_add_up_and_the_fastest_leads),
        cmocka_unit_test(what_grows_after_the_last_scan_is_not_missed_by_the_scans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
