#include "unit.h"
#include "watch/summary.h"

enum {
    READINGS = 6
};

static const uint64_t level[READINGS] = {5, 5, 5, 5, 5, 5};
static const uint64_t rose[READINGS] = {5, 9, 9, 9, 9, 9};
static const uint64_t growing[READINGS] = {5, 6, 7, 8, 9, 10};

static struct series series_of(const uint64_t values[READINGS])
{
    struct series series = {0};
    for (size_t i = 0; i < READINGS; i++)
        series_add(&series, i * SECOND, values[i]);
    return series;
}

static char *summary_of(const struct watch *gauges)
{
    struct member member = {.process.pid = 7};
    struct watch whole = *gauges;
    whole.options.service = &(struct service){.pids = {&member.process.pid, 1, 1}};
    whole.members = (struct members){.list = {&member, 1, 1}, .seen = 1};
    const struct watch *watch = &whole;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    write_watch_summary(out, watch);
    fclose(out);
    return text;
}

#define assert_says(text, words) assert_non_null(strstr(text, words))
#define assert_omits(text, words) assert_null(strstr(text, words))

static void check_agreement(const char *text)
{
    bool grows = strstr(text, "GROWING");
    bool denies = strstr(text, "Nothing grew") || strstr(text, "Nothing kept");
    /* "Nothing else" must follow a sentence on what did grow. */
    if (grows == denies || (strstr(text, "Nothing else") && !strstr(text, ".\nNothing else")))
        fail_msg("%s", text);
}

TEST(the_advice_agrees_with_every_table)
{
    struct series shapes[] = {series_of(level), series_of(rose), series_of(growing)};
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        /* Mostly level, as one gauge that has a command would hide the others. */
        struct watch watch = {.private_memory = shapes[random_below(&seed, 3)]};
        for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++)
            watch.series[gauge] = shapes[random_below(&seed, 3) ? 0 : random_below(&seed, 3)];
        AUTO_FREE char *text = summary_of(&watch);
        check_agreement(text);
    }
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        series_deinit(&shapes[i]);
}

/* The last shape is that of private memory. One that is NULL is level. */
static char *summary_of_shapes(const uint64_t *const shapes[GAUGE_COUNT + 1])
{
    CLEANUP(watch_deinit)
    struct watch watch = {.private_memory = series_of(shapes[GAUGE_COUNT] ?: level)};
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++)
        watch.series[gauge] = series_of(shapes[gauge] ?: level);
    return summary_of(&watch);
}

#define SUMMARY(...) summary_of_shapes((const uint64_t *[GAUGE_COUNT + 1]){__VA_ARGS__})

TEST(files_that_are_read_in_hide_nothing_else)
{
    AUTO_FREE char *step =
        SUMMARY([GAUGE_RSS] = growing, [GAUGE_FILE] = growing, [GAUGE_HEAP] = rose);
    assert_says(step, "which is no leak.\nNothing else grew throughout.");
    assert_says(step, "# who allocates the heap");

    AUTO_FREE char *both =
        SUMMARY([GAUGE_RSS] = growing, [GAUGE_FILE] = growing, [GAUGE_COUNT] = growing);
    assert_says(both, "Try next:");
    assert_says(both, "# who allocates the memory");
}

TEST(shared_memory_is_not_called_files)
{
    AUTO_FREE char *text =
        SUMMARY([GAUGE_RSS] = growing, [GAUGE_FILE] = growing, [GAUGE_SHARED] = growing);
    assert_says(text, "GROWING (includes shared)\n  shared ");
    assert_says(text, "More of the shared memory");
    assert_omits(text, "files");
}

TEST(a_row_shows_the_figures_behind_its_word)
{
    AUTO_FREE char *text =
        SUMMARY([GAUGE_DESCRIPTORS] = (uint64_t[]){24, 24, 24, 24, 31, 24},
                [GAUGE_THREADS] = (uint64_t[]){90, 3, 6, 9, 12, 15},
                [GAUGE_HEAP] = (uint64_t[]){MIB, MIB, MIB, MIB, MIB, MIB + 5 * KIB});
    assert_says(text, " 1.0 MiB     1.0 MiB      +1.0 KiB/s  rose by 5.0 KiB\n");
    assert_says(text, " 24          24               -  varies between 24 and 31\n");
    assert_says(text, " 90          15          +3.0/s  GROWING since a low of 3\n");
}

static void add_links(struct census *census, const char *const *links)
{
    for (; *links; links++)
        census_add(census, *links, "");
}

TEST(piles_are_named_by_kind_path_or_folder)
{
    CLEANUP(watch_deinit) struct watch watch = {0};
    watch.series[GAUGE_RSS] = series_of(level);
    watch.series[GAUGE_DESCRIPTORS] = series_of(growing);
    add_links(&watch.fewest_open, (const char *[]){"/log/old", "pipe:[1]", "/dev/null", NULL});
    add_links(&watch.last_open,
              (const char *[]){"/log/new", "pipe:[1]", "pipe:[2]", "pipe:[2]", "/dev/null",
                               "/dev/null", "/tmp/a", "/tmp/b", "/tmp/c (deleted)", "/etc/one",
                               "anon_inode:[eventfd]", "anon_inode:inotify", "net:[4]",
                               "/memfd:a/b (deleted)", NULL});
    AUTO_FREE char *text = summary_of(&watch);
    assert_says(text, "What piled up, from 3 descriptors to 14:\n"
                      "        +3  files in /tmp/, such as c (deleted)\n"
                      "        +2  pipe\n"
                      "        +1  /dev/null\n"
                      "        +1  /etc/one\n"
                      "        +1  eventfd\n"
                      "        +1  inotify\n"
                      "        +2  others\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_advice_agrees_with_every_table),
        cmocka_unit_test(files_that_are_read_in_hide_nothing_else),
        cmocka_unit_test(shared_memory_is_not_called_files),
        cmocka_unit_test(a_row_shows_the_figures_behind_its_word),
        cmocka_unit_test(piles_are_named_by_kind_path_or_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
