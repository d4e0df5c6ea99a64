#include "base/io/room.h"

#include "base/io/cgroup.h"
#include "base/io/file.h"
#include "base/io/kernel_file.h"
#include "base/io/parallel.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* The reserve is what can be taken while the guard is late. */
#define SMALLEST_RESERVE (3 * MIB / 2)
#define LARGEST_RESERVE (32 * MIB)
#define SHARE_FOR_RESERVE 8
#define ROOM_FOR_REPORT (4 * MIB)
#define LARGEST_COPIED (1 << 20)
#define SHORTEST_NAP (MILLISECOND / 2)
#define OOM_SCORE "/proc/self/oom_score_adj"

static uint64_t reserve;
static _Atomic uint64_t room_last_seen = UINT64_MAX;
static char *usual_score;

struct allowance cgroup_allowance_of(int32_t pid)
{
    AUTO_FREE char *membership = read_kernel_file("/proc/%d/cgroup", pid);
    return cgroup_allowance(membership, "/sys/fs/cgroup");
}

uint64_t memory_room_of(int32_t pid)
{
    uint64_t in_cgroup = cgroup_allowance_of(pid).room;
    uint64_t on_machine = proc_available_memory() ?: UINT64_MAX;
    return MIN(in_cgroup, on_machine);
}

uint64_t memory_room(void)
{
    uint64_t room = memory_room_of(getpid());
    room -= MIN(room, reserve);
    room_last_seen = room;
    return room;
}

uint64_t memory_room_last_seen(void)
{
    return room_last_seen;
}

/* What malloc has given may be partly untouched. What is resident beyond it is a scan's copy, which
 * will soon go. */
bool memory_is_short(void)
{
    const struct mallinfo2 heap = mallinfo2();
    AUTO_FREE char *status = read_kernel_file("/proc/self/status");
    const uint64_t resident = proc_find_number(status, "RssAnon");
    const uint64_t tables = MIN(heap.uordblks + heap.hblkhd, resident);
    return memory_room() + (resident - tables) < tables + ROOM_FOR_REPORT;
}

static nanoseconds check_room(void)
{
    const uint64_t room = memory_room();
    if (room > 0)
        return MAX(room / FASTEST_GROWTH, SHORTEST_NAP);
    dprintf(STDERR_FILENO,
            "perf-leak: stopped, since the machine or perf-leak's control group has less than %s "
            "of memory left, and the kernel would kill a process there; run it outside that "
            "group, or raise the limit. `perf-leak probe --remove` takes out any probes\n",
            format_bytes((double)reserve).text);
    _exit(EXIT_FAILURE);
}

static void *guard(void *unused)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
    for (nanoseconds nap = SHORTEST_NAP;; nap = check_room())
        usleep((useconds_t)(MIN(nap, SECOND) / 1000));
    return unused;
}

static void set_score(const char *score)
{
    AUTO_CLOSE int descriptor = open(OOM_SCORE, O_WRONLY | O_CLOEXEC);
    write_fully(descriptor, score, strlen(score));
}

/* Every budget counts on a large table growing without a copy, as only a mapping of its own does.
 * Left to itself, glibc would put those of up to 32 MiB in its heap once it has freed one. */
static void map_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, LARGEST_COPIED);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_COPIED);
}

void guard_memory(void)
{
    map_large_blocks();
    usual_score = read_kernel_file(OOM_SCORE);
    set_score("1000");
    const uint64_t share = memory_room() / SHARE_FOR_RESERVE;
    reserve = MAX(SMALLEST_RESERVE, MIN(share, LARGEST_RESERVE));
    if (share < SMALLEST_RESERVE)
        check_room();

    pthread_t thread;
    if (start_thread_without_signals(&thread, guard, NULL))
        pthread_detach(thread);
}

void leave_memory_guard(void)
{
    if (usual_score)
        set_score(usual_score);
}
