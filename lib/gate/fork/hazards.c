#include "gate/fork/hazards.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "base/text.h"
#include "plan/binary.h"
#include "process/hold/calls.h"
#include "process/proc.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_SPARE (32 * MIB)
#define SHARE_TO_SPARE 32 /* a process writes more slowly than the kernel frees */
#define SPARE_TASKS 16    /* for the process itself, beside our two */

uint64_t memory_to_spare(int32_t pid)
{
    return LEAST_SPARE + proc_rss(pid) / SHARE_TO_SPARE;
}

static struct error *check_memory(int32_t pid)
{
    AUTO_FREE char *policy = read_kernel_file("/proc/sys/vm/overcommit_memory");
    if (*policy == '2')
        return error_new("vm.overcommit_memory is 2, so a child could make its allocations fail");
    const uint64_t needed = 2 * memory_to_spare(pid) + proc_status_number(pid, "VmPTE");
    const uint64_t room = memory_room_of(pid);
    return room >= needed
               ? NULL
               : error_new("a child and the pages that are copied meanwhile need %s, and it is "
                           "only %s from its limit",
                           format_bytes((double)needed).text, format_bytes((double)room).text);
}

static uint64_t count_users_tasks(uint64_t user)
{
    AUTO_FREE pid_array pids = {0};
    proc_list_numbers(AT_FDCWD, "/proc", &pids);
    uint64_t count = 0;
    ARRAY_FOR_EACH(pid, &pids) {
        AUTO_FREE char *status = proc_thread_status(*pid);
        count += proc_find_number(status, "Uid") == user ? proc_find_number(status, "Threads") : 0;
    }
    return count;
}

static struct error *check_tasks(int32_t pid)
{
    AUTO_FREE char *membership = read_kernel_file("/proc/%d/cgroup", pid);
    if (cgroup_room_for_tasks(membership, "/sys/fs/cgroup") < SPARE_TASKS)
        return error_new("its control group is near pids.max, so its own forks could fail");
    const uint64_t user = proc_status_number(pid, "Uid");
    const uint64_t limit = proc_limit(pid, "Max processes");
    if (user != 0 && limit != UINT64_MAX && count_users_tasks(user) + SPARE_TASKS > limit)
        return error_new("its user is near RLIMIT_NPROC, so its own forks could fail");
    return NULL;
}

static void check_flags(void *context, const char *line)
{
    const char **hazard = context;
    if (!starts_with(line, "VmFlags:"))
        return;
    if (strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui"))
        *hazard = "it uses userfaultfd, whose handler would be told of the child";
    if (strstr(line, " ht") && !strstr(line, " sh"))
        *hazard = "it has private memory in hugetlbfs, where a copy can fail";
}

/* Before Linux 5.19, what a device writes to a page may go to the child's copy alone. */
static bool may_lose_transfers(int32_t tid)
{
    struct utsname system;
    if (uname(&system) == 0 && strverscmp(system.release, "5.19") >= 0)
        return false;
    AUTO_CLOSE int folder = proc_open(tid, "fdinfo");
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(folder, ".", &descriptors);
    ARRAY_FOR_EACH(descriptor, &descriptors) {
        AUTO_FREE char *info = read_kernel_file("/proc/%d/fdinfo/%d", tid, *descriptor);
        const struct span flags = proc_find_value(info, "flags");
        if (!span_is_empty(flags) && strtoul(flags.at, NULL, 8) & O_DIRECT)
            return true;
    }
    return proc_status_number(tid, "VmPin") > 0;
}

struct error *check_fork(int32_t pid)
{
    const int32_t tid = proc_live_thread(pid);
    if (arch_host()->elf_machine != EM_X86_64)
        return error_new("that works only on x86-64");
    if (proc_status_mentions(tid, "State", "stop"))
        return error_new("it is stopped, so a pause costs it nothing");
    const char *hazard =
        may_lose_transfers(tid)
            ? "it has direct transfers or pinned pages, which a fork can corrupt before Linux 5.19"
            : NULL;
    AUTO_FREE char *smaps = must_format("/proc/%d/smaps", tid);
    proc_read_lines(AT_FDCWD, smaps, check_flags, &hazard);
    if (hazard)
        return error_new("%s", hazard);
    TRY(check_memory(tid));
    return check_tasks(tid);
}

static bool waits_for_clones(int32_t tid)
{
    struct blocked_call call;
    if (read_blocked_call(tid, &call) != 0 ||
        (call.number != SYS_wait4 && call.number != SYS_waitid))
        return false;
    return call.arguments[call.number == SYS_wait4 ? 2 : 3] & (__WALL | __WCLONE);
}

/* A program has a use for such waits only if it traces or makes clones. */
struct error *check_waits(int32_t pid)
{
    struct binary *program = binary_create("", proc_open(pid, "exe"));
    bool may = program && binary_mentions(program, (const char *[]){"ptrace", "clone", NULL}) &&
               !binary_find_function(program, "clone");
    if (program)
        binary_destroy(program);
    AUTO_FREE pid_array tids = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &tids)
        may |= waits_for_clones(*tid);
    return may ? error_new(
                     "it may wait for every kind of child, and would get this one; only Linux 7.1 "
                     "can hide it, with clone3")
               : NULL;
}
