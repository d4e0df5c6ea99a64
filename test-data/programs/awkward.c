/* awkward HOW: is in a state that a sampler must bear or refuse. It says "ready", and after a line
 * checks that nothing was done to it, loses some blocks of 10,008 B, and says "done".
 *
 *     parked ADDRESS...  is inside nested signal handlers that would return to those places in libc
 *     writing            is halfway through a write to a pipe
 *     forbidding CALL    has a seccomp filter that kills it for the system call of that number
 *     cramped            has too little room left for more than a few pages
 *     alarmed            waits in a read that only SIGALRM ends, with EINTR */
#include "books.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <ucontext.h>

static char **places;
static int ends[2];

static void park(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *place = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const greg_t real = *place;
    Dl_info libc;
    dladdr((void *)calloc, &libc);
    if (*places) {
        *place = (greg_t)libc.dli_fbase + strtol(*places++, NULL, 0);
        raise(number == SIGUSR1 ? SIGUSR2 : number);
    } else {
        begin();
    }
    *place = real;
}

/* The first frame is on the thread's own stack, and the others on the alternate one. */
static void be_parked(void)
{
    static char stack[1 << 20];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = park, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGUSR1, &action, NULL);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR2, &action, NULL);
    raise(SIGUSR1);
}

static char bytes[1 << 20];

static void *write_all(void *unused)
{
    if (write(ends[1], bytes, sizeof bytes) != sizeof bytes)
        abort();
    return unused;
}

static void be_writing(void)
{
    pthread_t writer;
    pthread_create(&writer, NULL, write_all, NULL);
    size_t done = (size_t)read(ends[0], bytes, 1);
    begin();
    while (done < sizeof bytes)
        done += (size_t)read(ends[0], bytes, sizeof bytes);
    pthread_join(writer, NULL);
}

static void be_forbidding(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) != 0)
        abort();
    begin();
}

static void be_cramped(void)
{
    unsigned long pages = 0;
    if (fscanf(fopen("/proc/self/statm", "r"), "%lu", &pages) != 1)
        abort();
    setrlimit(RLIMIT_AS, &(struct rlimit){(pages + 256) * 4096, RLIM_INFINITY});
    begin();
}

static void take_alarm(int number)
{
    (void)number;
}

static void be_alarmed(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_alarm}, NULL);
    say("ready\n");
    if (read(ends[0], bytes, 1) != -1 || errno != EINTR)
        abort();
    wait_for_line();
}

int main(int argc, char **argv)
{
    if (argc < 2 || pipe(ends) != 0)
        return 2;
    places = argv + 2;
    if (strcmp(argv[1], "parked") == 0)
        be_parked();
    else if (strcmp(argv[1], "writing") == 0)
        be_writing();
    else if (strcmp(argv[1], "forbidding") == 0)
        be_forbidding((unsigned)atoi(argv[2]));
    else if (strcmp(argv[1], "cramped") == 0)
        be_cramped();
    else
        be_alarmed();
    for (int i = 0; i < 10; i++)
        keep(malloc(10008));
    book_size(10008, 10);
    finish();
}
