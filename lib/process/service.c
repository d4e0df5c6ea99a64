#include "process/service.h"

#include "base/intern.h"
#include "base/io/file.h"
#include "base/text.h"
#include "process/cgroup_search.h"

#include <fcntl.h>
#include <unistd.h>

#define NEVER_THE_MACHINE "is the whole machine; name one service or container with --cgroup"

struct relative {
    nanoseconds birth; /* first, for compare_times */
    int32_t pid, parent;
};

typedef ARRAY(struct relative) relative_array;

static int compare_relatives(const void *left, const void *right)
{
    return compare_times(left, right)
               ?: COMPARE(((const struct relative *)left)->pid,
                          ((const struct relative *)right)->pid);
}

/* Oldest first. The kernel's lists of children would be quicker, but not every kernel has them. */
static relative_array describe(const pid_array *pids)
{
    relative_array relatives = {0};
    ARRAY_FOR_EACH(pid, pids) {
        struct proc_stat stat = proc_read_stat(*pid);
        ARRAY_PUSH(&relatives, (struct relative){stat.birth, *pid, stat.parent});
    }
    ARRAY_SORT(&relatives, compare_relatives);
    return relatives;
}

/* A recording of what reads that very recording would feed on itself. */
static bool is_perf_leak(int32_t pid)
{
    AUTO_CLOSE int ours = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    AUTO_FREE char *theirs = must_format("/proc/%d/exe", pid);
    return same_file(ours, theirs);
}

static void add_descendants(struct number_set *members)
{
    AUTO_FREE pid_array everybody = {0};
    proc_list_numbers(AT_FDCWD, "/proc", &everybody);
    AUTO_FREE relative_array relatives = describe(&everybody);
    /* A child that was born within the same tick may come before its parent. */
    for (size_t known = 0; known < members->numbers.count;) {
        known = members->numbers.count;
        ARRAY_FOR_EACH(relative, &relatives)
            if (number_set_find(members, (uint64_t)relative->parent) != NO_ID)
                number_set_intern(members, (uint64_t)relative->pid);
    }
}

static void add_cgroup(struct number_set *members, const char *folder)
{
    AUTO_FREE pid_array pids = cgroup_processes(folder);
    AUTO_FREE relative_array relatives = describe(&pids);
    ARRAY_FOR_EACH(relative, &relatives)
        number_set_intern(members, (uint64_t)relative->pid);
}

pid_array service_list(const struct service *service)
{
    CLEANUP(number_set_deinit) struct number_set members = {0};
    for (size_t i = 0; i < service->births.count; i++)
        if (proc_read_stat(service->pids.items[i]).birth == service->births.items[i])
            number_set_intern(&members, (uint64_t)service->pids.items[i]);
    const size_t named = members.numbers.count;
    if (service->cgroup_folder)
        add_cgroup(&members, service->cgroup_folder);
    else if (service->takes_tree)
        add_descendants(&members);

    pid_array pids = {0};
    for (size_t i = 0; i < members.numbers.count; i++) {
        int32_t pid = (int32_t)members.numbers.items[i];
        if (i < named || (proc_has_memory(pid) && !is_perf_leak(pid)))
            ARRAY_PUSH(&pids, pid);
    }
    return pids;
}

static bool is_hosts_init(int32_t pid)
{
    return pid == 1 && proc_is_in_first_pid_namespace();
}

static struct error *open_cgroup(struct service *service)
{
    TRY(cgroup_find(service->cgroup, &service->cgroup_folder));
    if (cgroup_is_root(service->cgroup_folder))
        return error_new("the root control group " NEVER_THE_MACHINE);
    AUTO_FREE pid_array members = service_list(service);
    ARRAY_FOR_EACH(pid, &members)
        if (is_hosts_init(*pid))
            return error_new("%s has process 1, which " NEVER_THE_MACHINE, service->cgroup_folder);
    return members.count > 0 ? NULL : error_new("no process runs in %s", service->cgroup_folder);
}

struct error *service_open(struct service *service)
{
    ARRAY_FOR_EACH(pid, &service->pids) {
        TRY(proc_check_process(*pid));
        ARRAY_PUSH(&service->births, proc_read_stat(*pid).birth);
        if (is_hosts_init(*pid) && (service->takes_tree || service->pids.count > 1))
            return error_new("process 1 with its descendants " NEVER_THE_MACHINE);
    }
    return service->cgroup ? open_cgroup(service) : NULL;
}

void service_deinit(struct service *service)
{
    ARRAY_FREE(&service->pids);
    ARRAY_FREE(&service->births);
    free(service->cgroup_folder);
}

char *service_options(const struct service *service)
{
    AUTO_FREE char *quoted = text_shell_quoted(service->cgroup ?: "");
    char *options = service->cgroup ? must_format("--cgroup %s", quoted) : must_strdup("");
    ARRAY_FOR_EACH(pid, &service->pids)
        must_append(&options, " ", "--pid %d", *pid);
    if (service->takes_tree && !service->cgroup)
        must_append(&options, " ", "--tree");
    return options;
}
