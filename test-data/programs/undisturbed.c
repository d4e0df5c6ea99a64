/* Makes calls that a stop would disturb, and counts each that returns anything unusual.
 *
 *     undisturbed blocked|busy|waking|alone [masked]
 *
 * blocked: a thread in each such call, with timeouts of an hour. They are named "blocked".
 * busy:    threads that send large messages to fast readers, one of them after each short poll.
 * waking:  a thread with a short timeout in epoll_wait, which moves the only pointer to a block.
 * alone:   its only thread is blocked in a write to the standard error.
 * masked:  the threads block all signals.
 *
 * It loses LOST blocks of LOST_SIZE bytes, and each blocked thread has a block that only a register
 * points to. It says "ready", and answers each line with the count of its rounds and its faults. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    LOST = 500,
    LOST_SIZE = 1000,
    KEPT_SIZE = 1208,
    MIB = 1 << 20,
    HOUR = 3600,
    SLOTS = 2 * MIB
};

static atomic_long rounds, faults;
static char message[MIB];
static void *volatile *volatile slots;

static void start(void *(*run)(void *), long argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)argument) != 0)
        abort();
}

static __attribute__((noinline)) void wipe_stack(void)
{
    char below[16384];
    explicit_bzero(below, sizeof below);
}

static __attribute__((noinline)) unsigned long allocate_inverted(void)
{
    return ~(unsigned long)malloc(KEPT_SIZE);
}

/* The block's address is in a register that calls preserve, and nowhere else. */
static void call_with_block(long number, long a, long b, long c, long d, long e)
{
    unsigned long inverted = allocate_inverted();
    wipe_stack();
#ifdef __x86_64__
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
    __asm__ volatile("not %%rbx; syscall"
                     : "+a"(number), "+b"(inverted)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
#else
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0,
                     x8 __asm__("x8") = number, x19 __asm__("x19") = (long)inverted;
    __asm__ volatile("mvn x19, x19; svc 0"
                     : "+r"(x0), "+r"(x19)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
#endif
}

static int pair_with(int type, int option, const void *value, socklen_t size, int *other)
{
    int ends[2];
    if (socketpair(AF_UNIX, type, 0, ends) != 0 ||
        (option && setsockopt(ends[0], SOL_SOCKET, option, value, size) != 0))
        abort();
    *other = ends[1];
    return ends[0];
}

static int to_full_listener(struct sockaddr_un *address, socklen_t *size)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    int caller = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)address, sizeof(sa_family_t)) || listen(listener, 0) ||
        getsockname(listener, (struct sockaddr *)address, size) ||
        connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)address, *size) ||
        setsockopt(caller, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){HOUR},
                   sizeof(struct timeval)))
        abort();
    return caller;
}

enum {
    SEND,
    SENDFILE,
    PWRITEV2,
    WAITALL,
    LOWAT,
    EPOLL,
    RECVMMSG,
    CONNECT,
    SPLICE,
    SIGTIMEDWAIT,
    BLOCKED_CALLS
};

static void *block(void *which)
{
    const struct timeval hour = {HOUR};
    char bytes[200];
    int other, ends[2], file = memfd_create("message", 0);
    int plain = pair_with(SOCK_STREAM, 0, NULL, 0, &other);
    struct sockaddr_un address = {AF_UNIX};
    socklen_t size = sizeof address;
    if (pipe(ends) != 0 || ftruncate(file, MIB) != 0 || write(other, message, 10) != 10)
        abort();
    prctl(PR_SET_NAME, "blocked");
    switch ((long)which) {
    case SEND:
        call_with_block(SYS_sendto, plain, (long)message, MIB, 0, 0);
        break;
    case SENDFILE:
        call_with_block(SYS_sendfile, plain, file, 0, MIB, 0);
        break;
    case PWRITEV2:
        call_with_block(SYS_pwritev2, ends[1], (long)&(struct iovec){message, MIB}, 1, -1, 0);
        break;
    case WAITALL:
        call_with_block(SYS_recvfrom, plain, (long)bytes, 100, MSG_WAITALL, 0);
        break;
    case LOWAT:
        plain = pair_with(SOCK_STREAM, SO_RCVLOWAT, &(int){100}, sizeof(int), &other);
        (void)!write(other, message, 10);
        call_with_block(SYS_read, plain, (long)bytes, 100, 0, 0);
        break;
    case EPOLL:
        call_with_block(SYS_epoll_pwait, epoll_create1(0), (long)bytes, 1, HOUR * 1000, 0);
        break;
    case RECVMMSG:
        call_with_block(SYS_recvmmsg,
                        pair_with(SOCK_DGRAM, SO_RCVTIMEO, &hour, sizeof hour, &other),
                        (long)&(struct mmsghdr){0}, 1, 0, 0);
        break;
    case CONNECT:
        plain = to_full_listener(&address, &size);
        call_with_block(SYS_connect, plain, (long)&address, size, 0, 0);
        break;
    case SPLICE:
        call_with_block(SYS_splice, pair_with(SOCK_STREAM, SO_RCVTIMEO, &hour, sizeof hour, &other),
                        0, ends[1], 0, 100);
        break;
    default:
        call_with_block(SYS_rt_sigtimedwait, (long)&(long){1 << (SIGUSR1 - 1)}, 0,
                        (long)&(struct timespec){HOUR}, sizeof(long), 0);
    }
    faults++;
    return NULL;
}

static void *drain(void *socket)
{
    for (char bytes[65536];;)
        faults += read((int)(long)socket, bytes, sizeof bytes) <= 0;
}

static void *send_for_ever(void *polls)
{
    int other, socket = pair_with(SOCK_STREAM, 0, NULL, 0, &other);
    for (start(drain, other);; rounds++) {
        faults += polls && ppoll(NULL, 0, &(struct timespec){0, 100000}, NULL) != 0;
        faults += send(socket, message, MIB, 0) != MIB;
    }
}

/* A copy that it wakes in would soon miss the pointer at both ends. */
static void *wake_for_ever(void *unused)
{
    struct epoll_event event;
    slots[0] = malloc(KEPT_SIZE);
    for (int epoll = epoll_create1(0);; rounds++) {
        void *volatile *from = &slots[slots[0] ? 0 : SLOTS - 1];
        slots[slots[0] ? SLOTS - 1 : 0] = *from;
        *from = NULL;
        wipe_stack();
        faults += epoll_wait(epoll, &event, 1, 2) != 0;
    }
    return unused;
}

static __attribute__((noinline)) void set_up(const char *what)
{
    for (long which = 0; which < BLOCKED_CALLS && strcmp(what, "blocked") == 0; which++)
        start(block, which);
    for (long polls = 0; polls < 2 && strcmp(what, "busy") == 0; polls++)
        start(send_for_ever, polls);
    if (strcmp(what, "waking") == 0) {
        slots = memset(malloc(SLOTS * sizeof *slots), 1, SLOTS * sizeof *slots);
        slots[SLOTS - 1] = NULL;
        start(wake_for_ever, 0);
    }
    for (int i = 0; i < LOST + 1; i++) {
        void *volatile lost = calloc(1, LOST_SIZE);
        if (i == LOST) /* whose address is in the registers now */
            free(lost);
    }
}

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc > 2)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    set_up(argv[1]);
    wipe_stack();
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[1], "alone") == 0)
        faults += write(STDERR_FILENO, message, MIB) != MIB;
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);)
        printf("%ld %ld\n", rounds, faults);
}
