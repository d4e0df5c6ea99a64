#include "unit.h"

#include "base/io/cgroup.h"
#include "base/io/file.h"
#include "record/budget.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static uint64_t total_of(struct budget budget, uint64_t cpus)
{
    uint64_t total = budget.backlog;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        assert_int_equal(__builtin_popcountll(budget.rings[lane]), 1);
        total += cpus * (4096 + budget.rings[lane]);
    }
    return total;
}

TEST(all_fits_the_allowance_or_is_refused)
{
    uint64_t seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 20000; round++) {
        uint64_t allowance = (1 + random_below(&seed, 1024)) << (10 + random_below(&seed, 11));
        struct ring_needs needs = {random_below(&seed, 2) * 8 * random_below(&seed, 8192), 0,
                                   .cpus = 1 + random_below(&seed, 256)};
        struct budget budget;
        struct error *error = budget_divide(allowance, needs, &budget);
        refused += error != NULL;
        assert_true(error ? allowance < needs.cpus * MIB
                          : total_of(budget, needs.cpus) <= allowance);
        assert_true(budget.rings[LANE_BULK] >= 2 * needs.snapshot_size);
        error_free(error);
    }
    assert_true(refused > 1000 && refused < 15000);
}

TEST(no_machine_pins_a_gibibyte_unless_asked)
{
    assert_true(memory_allowance() < 1024 * MIB);
    struct budget budget;
    assert_null(budget_divide(960 * MIB, (struct ring_needs){32768, 0, .cpus = 2}, &budget));
    assert_int_equal(budget.rings[LANE_BULK], 256 * MIB);
    assert_null(budget_divide(960 * MIB, (struct ring_needs){32768, 0, .cpus = 64}, &budget));
    assert_int_equal(budget.rings[LANE_BULK], 8 * MIB);
    assert_null(budget_divide(MIB, (struct ring_needs){32768, 64 * MIB, .cpus = 64}, &budget));
    assert_int_equal(budget.rings[LANE_BULK], 64 * MIB);
}

static char root[] = "/tmp/cgroups-XXXXXX";

static void put(const char *group, const char *name, const char *text)
{
    AUTO_FREE char *folder = must_format("%s%s", root, group);
    AUTO_FREE char *path = must_format("%s/%s", folder, name);
    mkdir(folder, 0700);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

TEST(the_tightest_group_on_the_way_up_counts)
{
    assert_non_null(mkdtemp(root));
    put("/slice", "memory.max", "1000\n");
    put("/slice", "memory.high", "max\n");
    put("/slice", "memory.current", "900\n");
    put("/slice", "memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n");
    put("/slice/unit", "memory.max", "max\n");
    assert_int_equal(cgroup_allowance("0::/slice/unit\n", root).room, 400);
    put("/slice/unit", "memory.high", "300\n");
    put("/slice/unit", "memory.current", "250\n");
    assert_int_equal(cgroup_allowance("0::/slice/unit\n", root).room, 50);
    put("/slice/unit", "memory.current", "350\n");
    assert_int_equal(cgroup_allowance("0::/slice/unit\n", root).room, 0);
    assert_true(cgroup_allowance("0::/\n", root).room == UINT64_MAX);

    /* As a container sees the older hierarchy. */
    put("/memory", "memory.limit_in_bytes", "5000\n");
    put("/memory", "memory.usage_in_bytes", "1000\n");
    put("/memory", "memory.stat", "cache 9\nactive_file 9\ntotal_active_file 500\n");
    assert_int_equal(cgroup_allowance("5:pids:/slice\n4:cpu,memory:/docker/abc\n", root).room,
                     4500);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_fits_the_allowance_or_is_refused),
        cmocka_unit_test(no_machine_pins_a_gibibyte_unless_asked),
        cmocka_unit_test(the_tightest_group_on_the_way_up_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
