#include "record/budget.h"

#include "arch/arch.h"
#include "base/io/room.h"
#include "process/proc.h"

#define MOST (960 * MIB) /* which leaves the rest of a GiB to the recorder's tables */
#define SHARE_OF_MACHINE 16
#define SHARE_OF_CGROUP 4
#define SHARE_FOR_BACKLOG 8
#define PROBED_PAGES 16
#define TARGETS_RESERVE (512 * KIB)
#define SMALLEST_RING (32 * KIB)

uint64_t memory_allowance(void)
{
    uint64_t in_cgroup = memory_room() / SHARE_OF_CGROUP;
    uint64_t on_machine = (proc_available_memory() ?: UINT64_MAX) / SHARE_OF_MACHINE;
    return MIN(MOST, MIN(in_cgroup, on_machine));
}

/* They may all be in one group. */
struct error *check_room_in_targets(const pid_array *pids, uint64_t *least)
{
    *least = UINT64_MAX;
    ARRAY_FOR_EACH(pid, pids) {
        uint64_t room = memory_room_of(*pid);
        *least = MIN(*least, room / pids->count);
        if (room < TARGETS_RESERVE + pids->count * PROBED_PAGES * host_page_size())
            return error_new("process %d has only %s of memory left before its limit, and even the "
                             "probes could get it killed; raise the limit, or use `perf-leak scan`",
                             *pid, format_bytes((double)room).text);
    }
    return NULL;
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

/* If all our threads stop, the allocations must still overflow before the releases. */
struct buffer_shape budget_shape(const struct budget *budget, struct ring_needs needs,
                                 enum lane lane)
{
    const uint64_t size = budget->rings[lane];
    const bool fills_faster = lane == (needs.snapshot_size > 0 ? LANE_BULK : LANE_RELEASES);
    const bool spills = !needs.chosen_size && needs.may_spill;
    const uint64_t most_pinned = !spills ? size : fills_faster ? 16 * MIB : 8 * MIB;
    return (struct buffer_shape){size, MIN(size, most_pinned),
                                 lane == LANE_BULK && needs.snapshot_size > 0};
}
