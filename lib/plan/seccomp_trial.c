#include "plan/seccomp_trial.h"

#include "process/proc.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void probed_function(void)
{
    __asm__ volatile("nop");
}

static uint64_t own_file_offset(uintptr_t address)
{
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(getpid(), &maps));
    const struct proc_mapping *mapping = proc_mapping_at(&maps, address);
    return mapping ? address - mapping->start + mapping->file_offset : 0;
}

/* A probe that belongs to its descriptor leaves nothing behind in tracefs. */
static int open_return_probe(void)
{
    enum {
        IS_RETURN_PROBE = 1
    };
    AUTO_FREE char *text = read_kernel_file("/sys/bus/event_source/devices/uprobe/type");
    struct span rest = span_of(text);
    uint64_t type;
    uint64_t offset = own_file_offset((uintptr_t)probed_function);
    if (!span_take_decimal(&rest, &type) || offset == 0)
        return -1;
    struct perf_event_attr attr = {.type = (uint32_t)type,
                                   .size = PERF_ATTR_SIZE_VER5,
                                   .config = IS_RETURN_PROBE,
                                   .uprobe_path = (uintptr_t) "/proc/self/exe",
                                   .probe_offset = offset};
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void note_refusal(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): a bare system call is safe anywhere. */
    syscall(SYS_exit_group, TRIAL_KILLED);
}

/* A signal stands in for death, which would leave a core file and a line in the audit log. */
static bool forbid_all_but_the_trials_calls(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    signal(SIGSYS, note_refusal);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static enum trial_outcome run_trial(void)
{
    int probe = open_return_probe();
    if (probe < 0 || !forbid_all_but_the_trials_calls())
        return TRIAL_IMPOSSIBLE;
    void (*volatile not_inlined)(void) = probed_function;
    not_inlined();
    uint64_t hits = 0;
    syscall(SYS_read, probe, &hits, sizeof hits);
    return hits == 1 ? TRIAL_SURVIVED : TRIAL_IMPOSSIBLE;
}

enum trial_outcome try_return_probe_under_seccomp(void)
{
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, run_trial());
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return TRIAL_IMPOSSIBLE;
    /* A filter that we inherited may be less polite. */
    return WIFSIGNALED(status) ? TRIAL_KILLED
                               : (enum trial_outcome)MIN(WEXITSTATUS(status), TRIAL_IMPOSSIBLE);
}
