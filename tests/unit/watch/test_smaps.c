#include "base/text.h"
#include "base/units.h"
#include "unit.h"
#include "watch/smaps.h"

#include <inttypes.h>

#define BASE UINT64_C(0x7f0000000000)
#define JAVA_HEAP UINT64_C(0x600000000)

struct shape {
    uint64_t start, size; /* all of it resident, if it is accessible */
    const char *permissions;
    bool is_unreserved;
};

#define READ(gauge, ...) \
    read_gauge(gauge, (struct shape[]){__VA_ARGS__}, COUNT_OF(((struct shape[]){__VA_ARGS__})))
#define MIB_IN_ARENAS(...) (READ(GAUGE_HEAP, __VA_ARGS__) / MIB)

static void add_entry(struct smaps_tally *tally, const struct shape *shape)
{
    AUTO_FREE char *heading =
        must_format("%" PRIx64 "-%" PRIx64 " %s 00000000 00:00 0 ", shape->start,
                    shape->start + shape->size, shape->permissions);
    AUTO_FREE char *resident = must_format("Anonymous: %" PRIu64 " kB",
                                           *shape->permissions == 'r' ? shape->size / KIB : 0);
    smaps_add_line(tally, heading);
    smaps_add_line(tally, resident);
    smaps_add_line(tally, shape->is_unreserved ? "VmFlags: mr mw me nr " : "VmFlags: mr mw me ac ");
}

static uint64_t read_gauge(enum gauge gauge, const struct shape *shapes, size_t count)
{
    struct smaps_tally tally = {0};
    uint64_t values[GAUGE_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        add_entry(&tally, &shapes[i]);
    smaps_finish(&tally, values);
    return values[gauge];
}

TEST(full_pieces_count_with_or_without_the_flag)
{
    for (int flag = 0; flag < 2; flag++)
        assert_int_equal(MIB_IN_ARENAS({BASE, 8 * MIB, "rw-p", flag},
                                       {BASE + 8 * MIB, 56 * MIB, "---p", flag},
                                       {BASE + 64 * MIB, 192 * MIB, "rw-p", flag}),
                         200);
}

TEST(another_runtimes_aligned_heap_is_no_arena)
{
    assert_int_equal(MIB_IN_ARENAS({BASE, 128 * MIB, "rw-p", false}), 0);
    assert_int_equal(MIB_IN_ARENAS({JAVA_HEAP, 128 * MIB, "rw-p", false},
                                   {BASE, 8 * MIB, "rw-p", false},
                                   {BASE + 8 * MIB, 56 * MIB, "---p", false}),
                     8);
    assert_int_equal(MIB_IN_ARENAS({BASE, 8 * MIB, "rw-p", true},
                                   {BASE + 8 * MIB, 56 * MIB, "---p", true},
                                   {BASE + 64 * MIB, 128 * MIB, "rw-p", false}),
                     8);
}

TEST(a_mapping_that_has_merged_from_below_is_left_out)
{
    assert_int_equal(MIB_IN_ARENAS({BASE - 100 * MIB, 108 * MIB, "rw-p", false},
                                   {BASE + 8 * MIB, 56 * MIB, "---p", false}),
                     8);
}

TEST(a_mapping_that_is_listed_again_counts_once)
{
    assert_int_equal(READ(GAUGE_ANONYMOUS, {BASE, 8 * MIB, "rw-p", false},
                          {BASE, 9 * MIB, "rw-p", false}, {BASE, 10 * MIB, "rw-p", false}),
                     10 * MIB);
    assert_int_equal(READ(GAUGE_MAPPINGS, {BASE, MIB, "rw-p", false},
                          {BASE + MIB, MIB, "r--p", false}, {BASE, 3 * MIB, "rw-p", false}),
                     1);
}

TEST(an_arena_may_change_before_its_reserve_is_listed)
{
    assert_int_equal(
        MIB_IN_ARENAS({BASE, 8 * MIB, "rw-p", true}, {BASE + 9 * MIB, 55 * MIB, "---p", true}), 8);
    assert_int_equal(
        MIB_IN_ARENAS({BASE, 8 * MIB, "rw-p", true}, {BASE + 7 * MIB, 57 * MIB, "---p", true}), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_pieces_count_with_or_without_the_flag),
        cmocka_unit_test(another_runtimes_aligned_heap_is_no_arena),
        cmocka_unit_test(a_mapping_that_has_merged_from_below_is_left_out),
        cmocka_unit_test(a_mapping_that_is_listed_again_counts_once),
        cmocka_unit_test(an_arena_may_change_before_its_reserve_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
