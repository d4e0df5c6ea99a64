#include "record/budget.h"

#include "arch/arch.h"
#include "process/cgroup.h"
#include "process/proc.h"

#define MOST (960 * MIB) /* which leaves the rest of a GiB to the recorder's tables */
#define SHARE_OF_MACHINE 16
#define SHARE_OF_CGROUP 4
#define SHARE_FOR_BACKLOG 8
#define SMALLEST_RING (32 * KIB)

uint64_t memory_allowance(void)
{
    AUTO_FREE char *membership = read_kernel_file("/proc/self/cgroup");
    uint64_t in_cgroup = cgroup_memory_room(membership, "/sys/fs/cgroup") / SHARE_OF_CGROUP;
    uint64_t on_machine = (proc_available_memory() ?: UINT64_MAX) / SHARE_OF_MACHINE;
    return MIN(MOST, MIN(in_cgroup, on_machine));
}

static uint64_t total_of(const struct budget *budget, uint64_t cpus)
{
    uint64_t total = budget->backlog;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        total += cpus * (host_page_size() + budget->rings[lane]);
    return total;
}

/* Halves the ring that is largest for its kind. Returns false if none can shrink. */
static bool shrink(struct budget *budget, const uint64_t least[LANE_COUNT], bool has_snapshots)
{
    const uint64_t weights[LANE_COUNT] = {
        [LANE_SIDEBAND] = 1, [LANE_RELEASES] = 4, [LANE_BULK] = has_snapshots ? 16 : 4};
    uint64_t *largest = NULL;
    uint64_t most = 0;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        if (budget->rings[lane] / 2 >= least[lane] && budget->rings[lane] / weights[lane] > most) {
            largest = &budget->rings[lane];
            most = *largest / weights[lane];
        }
    }
    if (largest)
        *largest /= 2;
    return largest != NULL;
}

struct error *budget_divide(uint64_t allowance, struct ring_needs needs, struct budget *budget)
{
    uint64_t bulk = needs.chosen_size ?: needs.snapshot_size ? 256 * MIB : 16 * MIB;
    *budget = (struct budget){
        .rings =
            {[LANE_SIDEBAND] = MIB, [LANE_RELEASES] = 2 * MIN(bulk, 16 * MIB), [LANE_BULK] = bulk},
        .backlog = MAX(allowance / SHARE_FOR_BACKLOG, SMALLEST_RING)};
    if (needs.chosen_size)
        return NULL;

    const uint64_t least[LANE_COUNT] = {SMALLEST_RING, SMALLEST_RING,
                                        MAX(SMALLEST_RING, 4 * needs.snapshot_size)};
    while (total_of(budget, needs.cpus) > allowance)
        if (!shrink(budget, least, needs.snapshot_size > 0))
            return error_new(
                "recording takes at least %s, and the machine or perf-leak's control group can "
                "spare only %s; run it outside that group, or choose a size with --buffer",
                format_bytes((double)total_of(budget, needs.cpus)).text,
                format_bytes((double)allowance).text);
    return NULL;
}
