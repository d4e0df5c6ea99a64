#include "record/perf_command.h"

#include "plan/hazards.h"
#include "record/budget.h"

#include <inttypes.h>
#include <sys/sysinfo.h>

/* perf copies every snapshot out of the ring, and cannot keep up with larger ones. */
enum {
    SNAPSHOT_SIZE = 16384
};

/* perf has one ring for each CPU, and as much again to compress it into. */
static uint64_t ring_size(void)
{
    uint64_t budget = memory_allowance() / (uint64_t)get_nprocs();
    uint64_t size = 128 * MIB;
    while (2 * size > budget && size > MIB)
        size /= 2;
    return size;
}

char *perf_record_command(const struct plan *plan, const struct probe_group *group, int32_t pid)
{
    AUTO_FREE char *events = NULL;
    ARRAY_FOR_EACH(event, &plan->events)
        must_append(&events, ",", "%s:%s%s", group->name, event->name,
                    event_wants_stack(event) ? "" : "/call-graph=no/");

    /* Compression drops build ids unless the kernel can put them in its mapping records. */
    bool has_build_ids = kernel_is_at_least("5.12");
    /* As a group the events start and stop together, so no free is missed at either end. Without
     * -o, which a later -o overrides, perf writes to a standard output that is a pipe. */
    char *command = must_format(
        "perf record -o perf.data -m %" PRIu64 "M -z%s --call-graph dwarf,%d -e '{%s}'",
        ring_size() / MIB, has_build_ids ? " --buildid-mmap" : "", SNAPSHOT_SIZE, events);
    if (pid != 0)
        must_append(&command, " ", "-p %d", pid);
    return command;
}
