#include "trace/sorter.h"
#include "unit.h"

struct seen {
    nanoseconds time;
    uint64_t arrival;
};

struct bench {
    struct sorter sorter;
    ARRAY(struct seen) released;
    uint64_t added;
};

static void collect(void *context, struct records records)
{
    struct bench *bench = context;
    for (const struct record *record; (record = records_take(&records));) {
        assert_int_equal(record->words[record->size / sizeof(uint64_t) - 1], record->words[0]);
        ARRAY_PUSH(&bench->released, (struct seen){record->time, record->words[0]});
    }
}

static void start(struct bench *bench, size_t window_limit)
{
    *bench = (struct bench){
        .sorter = {.release = collect, .context = bench, .window_limit = window_limit}};
}

static void tear_down(struct bench *bench)
{
    sorter_deinit(&bench->sorter);
    ARRAY_FREE(&bench->released);
}

static void add_sized(struct bench *bench, nanoseconds time, size_t words)
{
    struct record *record = sorter_reserve(&bench->sorter, words * sizeof(uint64_t));
    *record = (struct record){.time = time, .size = (uint32_t)(words * sizeof(uint64_t))};
    record->words[0] = record->words[words - 1] = bench->added++;
    sorter_commit(&bench->sorter, record);
}

/* Each digit is a record's time, and `|` ends a round. */
static void play(struct bench *bench, const char *script)
{
    for (; *script; script++) {
        if (*script == '|')
            sorter_finish_round(&bench->sorter);
        else
            add_sized(bench, (nanoseconds)(*script - '0'), 1);
    }
}

TEST(a_round_releases_up_to_the_newest_time_of_the_one_before)
{
    static const struct {
        const char *script, *released;
        uint64_t late;
    } cases[] = {
        {"312|", "", 0},           {"15|37|", "135", 0},    {"15|37|68|", "13567", 0},
        {"24|||", "24", 0},        {"50", "0", 0},          {"25|6|1|", "2516", 1},
        {"13|24|35|", "12334", 0}, {"57||34||", "5734", 2}, {"57||68||", "5768", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bench bench;
        start(&bench, SIZE_MAX);
        play(&bench, cases[i].script);
        char released[16] = "";
        for (size_t j = 0; j < bench.released.count; j++)
            released[j] = (char)('0' + bench.released.items[j].time);
        assert_string_equal(released, cases[i].released);
        assert_int_equal(bench.sorter.late_samples, cases[i].late);
        tear_down(&bench);
    }
}

TEST(what_is_discarded_is_never_released)
{
    struct bench bench;
    start(&bench, SIZE_MAX);
    play(&bench, "4172");
    sorter_release_up_to(&bench.sorter, 2);
    sorter_discard(&bench.sorter);
    sorter_release_up_to(&bench.sorter, UINT64_MAX);
    assert_int_equal(bench.released.count, 2);
    tear_down(&bench);
}

static void check_sorted(const struct bench *bench)
{
    assert_int_equal(bench->released.count, bench->added);
    for (size_t i = 1; i < bench->released.count; i++) {
        const struct seen *seen = &bench->released.items[i];
        assert_true(seen[-1].time < seen->time ||
                    (seen[-1].time == seen->time && seen[-1].arrival < seen->arrival));
    }
}

/* As in perf, time goes on while the rings are written one after the other. */
TEST(rings_merge_in_order_and_ties_keep_their_arrival)
{
    for (uint64_t trial = 0; trial < 20; trial++) {
        uint64_t seed = trial;
        struct bench bench;
        start(&bench, SIZE_MAX);
        nanoseconds written[8] = {1, 1, 1, 1, 1, 1, 1, 1};
        nanoseconds now = 1;
        for (int round = 0; round < 40; round++) {
            for (size_t ring = 0; ring <= trial % COUNT_OF(written); ring++) {
                now += random_below(&seed, 200);
                for (; written[ring] < now; written[ring] += random_below(&seed, 9))
                    add_sized(&bench, written[ring], 1 + random_below(&seed, 300));
            }
            sorter_finish_round(&bench.sorter);
        }
        assert_true(bench.released.count > bench.added / 2);
        sorter_release_up_to(&bench.sorter, UINT64_MAX);
        check_sorted(&bench);
        tear_down(&bench);
    }
}

static void check_cap(size_t limit, size_t most_held)
{
    struct bench bench;
    start(&bench, limit);
    for (nanoseconds time = 10; time < 5 * limit / KIB; time++) {
        add_sized(&bench, time ^ 1, KIB / sizeof(uint64_t));
        assert_true((bench.added - bench.released.count) * KIB <= most_held);
    }
    assert_true((bench.added - bench.released.count) * KIB > limit / 2);
    sorter_release_up_to(&bench.sorter, UINT64_MAX);
    check_sorted(&bench);
    tear_down(&bench);
}

TEST(without_rounds_the_window_is_capped)
{
    check_cap(2 * MIB, 3 * MIB);
    check_cap(12 * MIB, 12 * MIB + HUGE_PAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_round_releases_up_to_the_newest_time_of_the_one_before),
        cmocka_unit_test(what_is_discarded_is_never_released),
        cmocka_unit_test(rings_merge_in_order_and_ties_keep_their_arrival),
        cmocka_unit_test(without_rounds_the_window_is_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
