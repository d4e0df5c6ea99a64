#include "process/target_end.h"

#include "base/io/file.h"
#include "process/proc.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first version of struct pidfd_info, which older headers lack. */
struct process_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    uint32_t status;
};

#define GET_PROCESS_FACTS _IOWR(0xff, 11, struct process_facts)
#define FACT_OF_EXIT 8

void target_end_init(struct target_end *end, int32_t pid)
{
    *end = (struct target_end){pid, (int)syscall(SYS_pidfd_open, pid, 0), ENDING_UNKNOWN};
}

void target_end_deinit(struct target_end *end)
{
    close_pointee(&end->descriptor);
}

bool target_end_look(struct target_end *end, bool has_no_events_left)
{
    if (end->status != ENDING_UNKNOWN)
        return true;
    bool is_exiting = proc_is_exiting(end->pid, &end->status);
    struct process_facts facts = {.mask = FACT_OF_EXIT};
    if (ioctl(end->descriptor, GET_PROCESS_FACTS, &facts) == 0 && facts.mask & FACT_OF_EXIT)
        end->status = facts.status;
    /* A large process takes a while to go. */
    if (end->status != ENDING_UNKNOWN || (is_exiting && has_no_events_left))
        return true;
    if (end->descriptor < 0)
        return proc_has_exited(proc_live_thread(end->pid));
    return poll(&(struct pollfd){.fd = end->descriptor, .events = POLLIN}, 1, 0) > 0;
}
