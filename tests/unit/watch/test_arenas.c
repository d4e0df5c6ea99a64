#include "base/units.h"
#include "unit.h"
#include "watch/arenas.h"

#define BASE UINT64_C(0x7f0000000000)
#define JAVA_HEAP UINT64_C(0x600000000)

struct shape {
    uint64_t start, size; /* all of it resident, if it is accessible */
    const char *permissions;
    bool is_unreserved;
};

#define MIB_IN_ARENAS(...) \
    (count((struct shape[]){__VA_ARGS__}, COUNT_OF(((struct shape[]){__VA_ARGS__}))) / MIB)

static uint64_t count(const struct shape *shapes, size_t shape_count)
{
    struct arena_tally tally = {0};
    for (const struct shape *shape = shapes; shape < shapes + shape_count; shape++) {
        arenas_begin_mapping(&tally,
                             &(struct proc_mapping){.start = shape->start,
                                                    .end = shape->start + shape->size,
                                                    .permissions = span_of(shape->permissions),
                                                    .path = ""});
        arenas_describe_mapping(&tally, *shape->permissions == 'r' ? shape->size : 0,
                                shape->is_unreserved);
    }
    return arenas_finish(&tally);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_pieces_count_with_or_without_the_flag),
        cmocka_unit_test(another_runtimes_aligned_heap_is_no_arena),
        cmocka_unit_test(a_mapping_that_has_merged_from_below_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
