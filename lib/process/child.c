#include "process/child.h"

#include "base/io/ending.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "process/hold/registers.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void wait_and_exec(int channel, char *const *command, bool keeps_off_stdout)
{
    char go;
    leave_memory_guard();
    if (keeps_off_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        execvp(command[0], command);
        write_fully(channel, &(int){errno}, sizeof(int));
    }
    _exit(127);
}

struct error *child_fork(struct child *child, char *const *command, bool keeps_off_stdout)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno("cannot start %s", command[0]);
    AUTO_CLOSE int childs_end = ends[1];
    pid_t pid = fork();
    if (pid <= 0)
        close(ends[0]);
    if (pid == 0)
        wait_and_exec(childs_end, command, keeps_off_stdout);
    if (pid < 0)
        return error_from_errno("cannot start %s", command[0]);
    *child = (struct child){.pid = pid, .channel = ends[0]};
    return NULL;
}

/* Under a lesser tracer, the exec would ignore a setuid bit. */
static bool may_trace_any_program(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

/* Lets go at the first stop, whatever its cause. If we die meanwhile, the kernel does. */
static struct error *visit_at_exec(const struct child *child, struct error *(*at_exec)(void *),
                                   void *context)
{
    int32_t pid = child->pid;
    siginfo_t stop = {0};
    if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT)) != 0 ||
        stop.si_code != CLD_TRAPPED)
        return NULL;
    int event = stop.si_status >> 8;
    struct error *error = event == PTRACE_EVENT_EXEC ? at_exec(context) : NULL;
    ptrace(child->stays_traced ? PTRACE_CONT : PTRACE_DETACH, pid, NULL,
           event == 0 ? (long)stop.si_status : 0L);
    return error;
}

struct error *child_release(struct child *child, struct error *(*at_exec)(void *context),
                            void *context)
{
    AUTO_CLOSE int channel = child->channel;
    child->channel = -1;
    bool is_traced =
        at_exec && may_trace_any_program() &&
        ptrace(PTRACE_SEIZE, child->pid, NULL, TRACER_OPTIONS | PTRACE_O_TRACEEXEC) == 0;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
        return NULL;
    if (is_traced)
        TRY(visit_at_exec(child, at_exec, context));
    int failure = 0;
    if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof failure)) <= 0)
        return NULL;
    errno = failure;
    return error_from_errno("cannot run the command");
}

bool child_has_ended(struct child *child)
{
    /* Only a look at first: while a thread of ours traces it, waiting would also take its stops. */
    siginfo_t state = {0};
    if (!child->has_ended &&
        waitid(P_PID, (id_t)child->pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        state.si_pid != 0 && state.si_code != CLD_TRAPPED)
        child->has_ended = waitpid(child->pid, &child->status, WNOHANG) == child->pid;
    return child->has_ended;
}

char *child_describe(struct child *child)
{
    /* Its events end just before it does, and Ctrl-C reaches it when it reaches us. */
    for (int tries = 0; tries < 50 && !child_has_ended(child); tries++)
        usleep(5000);
    if (!child->has_ended)
        return must_format("is still running, as process %d", child->pid);
    return describe_ending((uint32_t)child->status);
}

void child_deinit(struct child *child)
{
    if (child->pid == 0 || child->channel < 0)
        return;
    close(child->channel);
    waitpid(child->pid, NULL, 0);
}
