#include "process/hold/calls.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/text.h"
#include "process/hold/registers.h"
#include "process/proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

/* Later processors have only the successors of these. */
#ifndef SYS_poll
#define SYS_poll (-2)
#define SYS_select (-3)
#define SYS_pause (-4)
#define SYS_epoll_wait (-5)
#endif

int read_blocked_call(int32_t tid, struct blocked_call *call)
{
    char text[256] = "";
    AUTO_CLOSE int file = proc_open(tid, "syscall");
    if (file < 0 || read(file, text, sizeof text - 1) < 0)
        return errno;
    char *rest = text;
    *call = (struct blocked_call){.number = strtol(text, &rest, 10)};
    if (rest == text)
        return EBUSY;
    for (size_t i = 0; i < COUNT_OF(call->arguments) && call->number >= 0; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->stack_pointer = strtoull(rest, &rest, 16);
    call->return_address = strtoull(rest, &rest, 16);
    return 0;
}

static enum call_kind classify_receiving(int32_t pid, int descriptor)
{
    AUTO_CLOSE int socket = proc_take_descriptor(pid, descriptor);
    int least;
    struct timeval timeout;
    if (getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){sizeof least}) != 0 ||
        getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout}) != 0 ||
        least > 1)
        return CALL_OTHER;
    return timeout.tv_sec == 0 && timeout.tv_usec == 0 ? CALL_RESUMES : CALL_TIMED_WAIT;
}

static bool is_plain_terminal(int32_t pid, int descriptor, dev_t device)
{
    enum {
        CONSOLES = 4,
        CURRENT = 5,
        PSEUDO = 136
    };
    if (major(device) != CONSOLES && major(device) != CURRENT && major(device) != PSEUDO)
        return false;
    AUTO_CLOSE int terminal = proc_take_descriptor(pid, descriptor);
    struct termios mode;
    return tcgetattr(terminal, &mode) == 0 && (mode.c_lflag & ICANON || mode.c_cc[VMIN] == 1);
}

/* A read resumes if it returns as soon as it has anything. */
static enum call_kind classify_reading(int32_t pid, int32_t tid, int descriptor)
{
    AUTO_FREE char *path = must_format("/proc/%d/fd/%d", tid, descriptor);
    char name[16] = "";
    if (readlink(path, name, sizeof name - 1) > 0 && starts_with(name, "anon_inode:"))
        return CALL_RESUMES;
    struct statx file; /* a server that hangs must not be asked */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return CALL_OTHER;
    if (S_ISSOCK(file.stx_mode))
        return classify_receiving(pid, descriptor);
    return S_ISFIFO(file.stx_mode) ||
                   (S_ISCHR(file.stx_mode) &&
                    is_plain_terminal(pid, descriptor,
                                      makedev(file.stx_rdev_major, file.stx_rdev_minor)))
               ? CALL_RESUMES
               : CALL_OTHER;
}

static uint64_t count_filters(int32_t tid)
{
    AUTO_FREE char *status = proc_thread_status(tid);
    return proc_find_number(status, "Seccomp_filters") ?: proc_find_number(status, "Seccomp");
}

/* These resume by a call of their own, restart_syscall, which a program's own sandbox may punish.
 * That of a container, which we are in too, does not. */
static enum call_kind classify_sleep(int32_t tid)
{
    const uint64_t filters = count_filters(tid);
    return filters == 0 || filters <= count_filters(getpid()) ? CALL_RESUMES : CALL_SANDBOXED;
}

/* hide_interruption needs the call's arguments, and on arm64 its result has replaced the first. */
static enum call_kind classify_wait(bool has_timeout)
{
    return has_timeout || arch_host()->elf_machine != EM_X86_64 ? CALL_TIMED_WAIT
                                                                : CALL_ENDLESS_WAIT;
}

static bool changes_mappings(int64_t number)
{
    const struct thread_state *state = &arch_host()->thread_state;
    for (size_t i = 0; i < COUNT_OF(state->memory_calls); i++)
        if (number == state->memory_calls[i])
            return true;
    return number == SYS_execve || number == SYS_execveat;
}

enum call_kind classify_call(int32_t pid, int32_t tid, const struct blocked_call *call)
{
    const uint64_t *argument = call->arguments;
    /* clang-format off */
    switch (call->number) {
    case -1: case SYS_restart_syscall: case SYS_select: case SYS_pselect6: case SYS_ppoll:
    case SYS_pause: case SYS_rt_sigsuspend: case SYS_wait4: case SYS_waitid: case SYS_flock:
    case SYS_msgrcv: case SYS_mq_timedreceive:
        return CALL_RESUMES;
    case SYS_futex:
        return argument[3] ? classify_sleep(tid) : CALL_RESUMES;
    case SYS_poll: case SYS_nanosleep: case SYS_clock_nanosleep:
        return classify_sleep(tid);
    case SYS_read: case SYS_readv: case SYS_accept: case SYS_accept4:
        return classify_reading(pid, tid, (int)argument[0]);
    case SYS_recvfrom: case SYS_recvmsg:
        return argument[call->number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL
                   ? CALL_OTHER : classify_receiving(pid, (int)argument[0]);
    case SYS_epoll_wait: case SYS_epoll_pwait:
        return classify_wait((int)argument[3] >= 0);
    case SYS_epoll_pwait2: case SYS_semtimedop:
        return classify_wait(argument[3] != 0);
    case SYS_rt_sigtimedwait:
        return classify_wait(argument[2] != 0);
    case SYS_semop:
        return classify_wait(false);
    case SYS_io_getevents: case SYS_io_pgetevents: case SYS_io_uring_enter:
        return CALL_TIMED_WAIT;
    default:
        return changes_mappings(call->number) ? CALL_REMAPS : CALL_OTHER;
    }
    /* clang-format on */
}

/* Those that have done nothing if they fail with EINTR. */
static bool may_start_again(int64_t number)
{
    static const int64_t numbers[] = {SYS_read,         SYS_write,           SYS_readv,
                                      SYS_writev,       SYS_accept,          SYS_accept4,
                                      SYS_sendto,       SYS_recvfrom,        SYS_sendmsg,
                                      SYS_recvmsg,      SYS_recvmmsg,        SYS_splice,
                                      SYS_semop,        SYS_semtimedop,      SYS_epoll_wait,
                                      SYS_epoll_pwait,  SYS_rt_sigtimedwait, SYS_epoll_pwait2,
                                      SYS_io_getevents, SYS_io_uring_enter};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (number == numbers[i])
            return true;
    return false;
}

void hide_interruption(int32_t tid, int64_t just_left)
{
    struct thread_registers registers;
    if (!get_registers(tid, &registers) || (int64_t)registers.ax != -EINTR)
        return;
    registers.call = just_left >= 0 ? just_left : registers.call;
    registers.ax = (uint64_t)-RESTART_UNLESS_HANDLED;
    if (may_start_again(registers.call))
        set_registers(tid, &registers);
}
