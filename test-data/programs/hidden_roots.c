/* Keeps KEPT blocks of KEPT_SIZE bytes (as a signal stack, one) in the way that its argument names,
 * and loses LOST of LOST_SIZE. It says "ready", and waits for its input to end. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    KEPT = 20,
    KEPT_SIZE = 16392,
    LOST = 500,
    LOST_SIZE = 1000,
    TABLE_SIZE = 1 << 20
};

#define APART __attribute__((noinline))

static volatile uint64_t words[KEPT];
static ucontext_t caller, coroutine;
static jmp_buf suspended;
static int epoll = -1;

static void *keep(void)
{
    return calloc(1, KEPT_SIZE);
}

static APART void lose(void)
{
    for (int i = 0; i < LOST + 1; i++) {
        void *volatile lost = calloc(1, LOST_SIZE);
        if (i == LOST) /* whose address is in the registers now */
            free(lost);
    }
}

static APART void wipe_stack(void)
{
    char below[16384];
    explicit_bzero(below, sizeof below);
}

static void wait_for_scan(void)
{
    lose();
    wipe_stack();
    puts("ready");
    fflush(stdout);
    if (epoll >= 0)
        epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
    getchar();
    exit(0);
}

static APART void suspend_frame(int by_setjmp)
{
    void *volatile blocks[KEPT];
    for (int i = 0; i < KEPT; i++)
        blocks[i] = keep();
    if (!by_setjmp)
        swapcontext(&caller, &coroutine);
    else if (setjmp(suspended) == 0)
        setcontext(&coroutine);
    free(blocks[0]);
}

static APART void keep_below_coroutine(int by_setjmp)
{
    char stack[65536];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){stack, 0, sizeof stack};
    makecontext(&coroutine, wait_for_scan, 0);
    suspend_frame(by_setjmp);
    __asm__ volatile("" : : "r"(stack) : "memory");
}

static void keep_in_shared_table(const char *how)
{
    int file = strcmp(how, "paged-out") == 0 ? open("table", O_RDWR | O_CREAT, 0600) : -1;
    if (file >= 0 && ftruncate(file, TABLE_SIZE) != 0)
        abort();
    void **table = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    for (int i = 0; i < KEPT; i++)
        table[i * 3000] = keep();
    msync(table, TABLE_SIZE, MS_SYNC);
    if (strcmp(how, "read-only") == 0)
        mprotect(table, TABLE_SIZE, PROT_READ);
    else /* as it is in a forked child */
        madvise(table, TABLE_SIZE, MADV_DONTNEED);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

static void keep_in_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int i = 0; i < KEPT; i++) {
        siginfo_t info = {.si_code = SI_QUEUE, .si_value.sival_ptr = keep()};
        if (i % 2)
            syscall(SYS_rt_sigqueueinfo, getpid(), SIGRTMIN, &info);
        else
            syscall(SYS_rt_tgsigqueueinfo, getpid(), getpid(), SIGRTMIN, &info);
    }
}

/* One entry of the queue serves them all, so it keeps only the last. */
static void keep_in_requests(int opcode)
{
    static const struct __kernel_timespec hour = {3600};
    struct io_uring_params ring = {0};
    int ends[2], file = (int)syscall(SYS_io_uring_setup, 1, &ring);
    if (file < 0 || pipe(ends) != 0)
        exit(puts("no io_uring"));
    char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQES);
    for (int i = 0; i < KEPT; i++) {
        *entry = (struct io_uring_sqe){.opcode = opcode, .fd = ends[0], .len = 1};
        entry->addr = opcode == IORING_OP_READ ? (uintptr_t)keep() : (uintptr_t)&hour;
        entry->user_data = opcode == IORING_OP_READ ? 0 : (uintptr_t)keep();
        __atomic_add_fetch((unsigned *)(queue + ring.sq_off.tail), 1, __ATOMIC_RELEASE);
        if (syscall(SYS_io_uring_enter, file, 1, 0, 0, NULL, 0) != 1)
            abort();
    }
}

static int keep_in_messages(int type)
{
    int ends[2];
    if (type ? socketpair(AF_UNIX, type, 0, ends) : pipe(ends))
        abort();
    for (int i = 0; i < KEPT; i++)
        if (write(ends[1], "!", 1) != 1 || write(ends[1], &(void *){keep()}, 8) != 8)
            abort();
    return ends[1];
}

static void *splice_for_ever(void *pipe)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
        splice(ends[0], NULL, (int)(long)pipe, NULL, 1, 0);
    abort();
}

/* The splice keeps the pipe's lock while it waits. */
static void keep_in_locked_pipe(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, splice_for_ever, (void *)(long)keep_in_messages(0));
}

static APART void keep_in_epoll(void)
{
    epoll = epoll_create1(0);
    for (int i = 0; i < KEPT; i++)
        epoll_ctl(epoll, EPOLL_CTL_ADD, dup(STDIN_FILENO),
                  &(struct epoll_event){EPOLLIN, {keep()}});
}

static APART void set_up(const char *how)
{
    int shift;
    if (sscanf(how, "shifted-%d", &shift) == 1)
        for (int i = 0; i < KEPT; i++)
            words[i] = (uintptr_t)keep() << shift | (((uint64_t)1 << shift) - 1 - i % 2);
    else if (strcmp(how, "ucontext") == 0 || strcmp(how, "setjmp") == 0)
        keep_below_coroutine(strcmp(how, "setjmp") == 0);
    else if (strcmp(how, "signal-stack") == 0)
        sigaltstack(&(stack_t){.ss_sp = keep(), .ss_size = KEPT_SIZE}, NULL);
    else if (strcmp(how, "epoll") == 0)
        keep_in_epoll();
    else if (strcmp(how, "pipe") == 0)
        keep_in_messages(0);
    else if (strcmp(how, "locked-pipe") == 0)
        keep_in_locked_pipe();
    else if (strcmp(how, "stream") == 0 || strcmp(how, "packets") == 0)
        keep_in_messages(strcmp(how, "stream") == 0 ? SOCK_STREAM : SOCK_SEQPACKET);
    else if (strcmp(how, "queued-signals") == 0)
        keep_in_signals();
    else if (strcmp(how, "pending-reads") == 0 || strcmp(how, "pending-timeouts") == 0)
        keep_in_requests(strcmp(how, "pending-reads") == 0 ? IORING_OP_READ : IORING_OP_TIMEOUT);
    else
        keep_in_shared_table(how);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    set_up(argv[argc - 1]);
    wipe_stack();
    wait_for_scan();
}
