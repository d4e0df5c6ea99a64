#include "process/interruptions.h"

#include "base/io/file.h"
#include "process/proc.h"
#include "process/registers.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORT_TIMEOUT_MS 1000
#define URING_HAS_TIMEOUT 8 /* IORING_ENTER_EXT_ARG */

/* clang-format off */
enum {
    READ, WRITE, READV = 19, WRITEV, SENDFILE = 40, ACCEPT = 43, SENDTO, RECVFROM, SENDMSG, RECVMSG,
    SEMOP = 65, SIGTIMEDWAIT = 128, IO_GETEVENTS = 208, SEMTIMEDOP = 220, EPOLL_WAIT = 232,
    EPOLL_PWAIT = 281, ACCEPT4 = 288, SENDMMSG = 307, IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441
};
/* clang-format on */

static bool is_short_or_none(int32_t tid, uint64_t timespec_address)
{
    AUTO_CLOSE int memory = proc_open(tid, "mem");
    struct timespec timeout;
    return timespec_address == 0 ||
           (pread(memory, &timeout, sizeof timeout, (off_t)timespec_address) == sizeof timeout &&
            1e3 * (double)timeout.tv_sec + (double)timeout.tv_nsec / 1e6 <= SHORT_TIMEOUT_MS);
}

/* A timeout starts again with its call. A socket's only detects failures, but a long timer that
 * came late would be worse than EINTR, which programs with timers expect. */
static bool may_start_again(int32_t tid, const struct thread_registers *registers)
{
    /* clang-format off */
    switch (registers->call) {
    case READ: case WRITE: case READV: case WRITEV: case ACCEPT: case ACCEPT4:
    case SENDTO: case RECVFROM: case SENDMSG: case RECVMSG: case SEMOP:
        return true;
    case EPOLL_WAIT: case EPOLL_PWAIT:
        return (int32_t)registers->r10 <= SHORT_TIMEOUT_MS;
    case EPOLL_PWAIT2: case SEMTIMEDOP:
        return is_short_or_none(tid, registers->r10);
    case SIGTIMEDWAIT:
        return is_short_or_none(tid, registers->dx);
    case IO_GETEVENTS:
        return is_short_or_none(tid, registers->r8);
    case IO_URING_ENTER:
        return !(registers->r10 & URING_HAS_TIMEOUT);
    default:
        return false;
    }
    /* clang-format on */
}

void hide_interruption(int32_t tid)
{
    struct thread_registers registers;
    if (!get_registers(tid, &registers) || (int64_t)registers.ax != -EINTR ||
        !may_start_again(tid, &registers))
        return;
    registers.ax = (uint64_t)-RESTART_UNLESS_HANDLED;
    set_registers(tid, &registers);
}

/* Files are written whatever signals come, and a pipe takes a small write whole or not at all. */
static bool may_write_in_part(int32_t tid, uint64_t descriptor, uint64_t size)
{
    AUTO_FREE char *path = must_format("/proc/%d/fd/%d", tid, (int)descriptor);
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode) &&
           size > (S_ISFIFO(file.st_mode) ? PIPE_BUF : 1);
}

static bool is_in_transfer(int32_t tid)
{
    AUTO_FREE char *text = read_kernel_file("/proc/%d/syscall", tid);
    char *rest = text;
    long call = strtol(text, &rest, 10);
    if (rest == text) /* "running" */
        return false;
    uint64_t arguments[4];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = strtoull(rest, &rest, 16);
    if (call == RECVFROM || call == RECVMSG)
        return arguments[call == RECVFROM ? 3 : 2] & MSG_WAITALL;
    if (call == WRITE || call == SENDTO)
        return may_write_in_part(tid, arguments[0], arguments[2]);
    return (call == WRITEV || call == SENDMSG || call == SENDMMSG || call == SENDFILE) &&
           may_write_in_part(tid, arguments[0], UINT64_MAX);
}

int32_t find_thread_in_transfer(int32_t pid)
{
    AUTO_FREE pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads)
        if (is_in_transfer(*tid) && proc_status_mentions(*tid, "State", "sleeping"))
            return *tid;
    return 0;
}
