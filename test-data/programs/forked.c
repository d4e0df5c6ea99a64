/* forked MEBIBYTES idle|writing|guarded|no-clone3|no-clone: a target that would notice a child. Its
 * threads wait for children of every kind and count SIGCHLD. It loses LOST blocks, and has three
 * that only such memory points to as a fork does not keep still: shared, left out and wiped.
 *
 * writing: a thread writes to all pages of the heap, again and again.
 * no-clone3, no-clone: a seccomp filter fails that call, as Docker's does the first. Its waits are
 * then for plain children only, unless it is `guarded`, which has the first filter and a thread
 * blocked in a wait for every kind.
 *
 * It says "ready", and answers each line with how often it has seen a child. */
#include "vanishing.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOST = 100,
    LOST_SIZE = 1000,
    KEPT_SIZE = 2008,
    PAGE_BLOCK = 4088,
    CLONE3 = 435,
};

static void **volatile pages;
static long mebibytes;
static int wait_flags = WNOHANG | __WALL;
static atomic_int sightings;

static void *build(void *unused)
{
    for (long i = 0; i < mebibytes * 256; i++) {
        void **block = memset(malloc(PAGE_BLOCK), 0, PAGE_BLOCK);
        *block = pages;
        pages = block;
    }
    for (int i = 0; i < LOST; i++)
        *(volatile char *)calloc(1, LOST_SIZE) = 1;
    const int advice[] = {MADV_NORMAL, MADV_DONTFORK, MADV_WIPEONFORK};
    for (int i = 0; i < 3; i++) {
        void **place = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
                            MAP_ANONYMOUS | (i ? MAP_PRIVATE : MAP_SHARED), -1, 0);
        madvise(place, 4096, advice[i]);
        place[100] = calloc(1, KEPT_SIZE);
    }
    return unused;
}

static void see_child(int signal)
{
    sightings += signal == SIGCHLD;
}

static void *wait_for_children(void *unused)
{
    for (;; usleep(100))
        sightings += waitpid(-1, NULL, wait_flags) > 0;
    return unused;
}

static void *write_pages(void *unused)
{
    for (;;)
        for (void *volatile *block = pages; block; block = *block)
            block[1] = NULL;
    return unused;
}

static void forbid(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 call == CLONE3 ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){4, steps}) != 0)
        abort();
}

/* Else no child can be hidden from a wait for every kind. */
static int kernel_reaps(void)
{
    const uint64_t arguments[8] = {UINT64_C(1) << 34}; /* CLONE_AUTOREAP */
    const long child = syscall(CLONE3, arguments, sizeof arguments);
    if (child == 0)
        _exit(0);
    while (child > 0 && kill(child, 0) == 0)
        usleep(100);
    return child > 0;
}

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    mebibytes = atol(argv[1]);
    run_and_vanish(build);
    if (strcmp(how, "guarded") == 0) {
        wait_flags = __WALL;
        if (fork() == 0)
            _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || pause());
    } else if (strncmp(how, "no-", 3) == 0 || !kernel_reaps()) {
        wait_flags = WNOHANG;
    }
    signal(SIGCHLD, see_child);
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_children, NULL);
    if (strcmp(how, "writing") == 0)
        pthread_create(&thread, NULL, write_pages, NULL);
    if (strcmp(how, "guarded") == 0 || strncmp(how, "no-", 3) == 0)
        forbid(strcmp(how, "no-clone") == 0 ? SYS_clone : CLONE3);
    dprintf(STDOUT_FILENO, "ready\n");
    while (getchar() != EOF)
        dprintf(STDOUT_FILENO, "%d\n", sightings);
    return 0;
}
