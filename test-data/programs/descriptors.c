/* descriptors KIND: prints "ready", and for each line of input does one round of that kind of work
 * and prints "done". The kernel keeps its books, in /proc/PID/fd. */
#include <dirent.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __aarch64__ /* where a pipe's ends cannot be seen */
#define pipe2(ends, flags) socketpair(AF_UNIX, SOCK_STREAM | (flags), 0, ends)
#define pipe(ends) pipe2(ends, 0)
#endif

#define APART __attribute__((noipa))

static int older[4], listener;
static struct sockaddr_un address = {AF_UNIX, "socket"};
static volatile int reading = O_RDONLY; /* not a constant, so that fortifying calls __open_2 */
static volatile int cleanups;

static int must(int result)
{
    if (result < 0)
        abort();
    return result;
}

static int connected(void)
{
    int client = must(socket(AF_UNIX, SOCK_STREAM, 0));
    must(connect(client, (struct sockaddr *)&address, sizeof address));
    return client;
}

/* Returns how many it made: one in every way there is. */
APART static int open_all(int *made)
{
    int *at = made;
    char name[] = "fileXXXXXX";
    sigset_t none;
    sigemptyset(&none);
    *at++ = open("/dev/null", O_RDONLY);
    *at++ = open("/dev/null", reading);
    *at++ = open64("/dev/null", reading);
    *at++ = openat(AT_FDCWD, "/dev/null", O_RDONLY);
    *at++ = openat(AT_FDCWD, "/dev/null", reading);
    *at++ = creat("created", 0600);
    *at++ = mkstemp(name);
    *at++ = memfd_create("memory", 0);
    *at++ = connected();
    *at++ = accept(listener, NULL, NULL);
    *at++ = connected();
    *at++ = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    *at++ = dup(1);
    *at++ = fcntl(1, F_DUPFD, 40);
    *at++ = fcntl(1, F_DUPFD_CLOEXEC, 0);
    *at++ = eventfd(0, 0);
    *at++ = epoll_create(1);
    *at++ = epoll_create1(0);
    *at++ = timerfd_create(CLOCK_MONOTONIC, 0);
    *at++ = signalfd(-1, &none, 0);
    must(signalfd(at[-1], &none, 0));
    *at++ = inotify_init();
    *at++ = inotify_init1(0);
    must(pipe(at));
    must(pipe2(at + 2, O_CLOEXEC));
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, at + 4));
    at += 6;
    for (int *each = made; each < at; each++)
        must(*each);
    return (int)(at - made);
}

APART static void leak(void)
{
    static int far = 500;
    int made[64];
    open_all(made);
    must(dup2(1, far++));
    must(dup3(1, far++, O_CLOEXEC));
    if (!fopen("/dev/null", "r") || !fopen("/dev/null", "rc") || !opendir(".") || !tmpfile())
        abort();
}

static void fail(void)
{
    int ends[2] = {77, 78};
    if (open("/absent", O_RDONLY) >= 0 || dup2(-1, 1) >= 0 || dup2(900, 901) >= 0 ||
        pipe2(ends, -1) == 0 || syscall(SYS_getpid) < 0 || socketpair(-1, 0, 0, NULL) == 0 ||
        fcntl(900, F_DUPFD, 0) >= 0 || close(-1) == 0 || close(900) == 0)
        abort();
}

static void use_library(void)
{
    struct ifaddrs *interfaces;
    fclose(fopen("/dev/null", "r"));
    fclose(freopen("/dev/zero", "r", fopen("/dev/null", "r")));
    fclose(fdopen(open("/dev/null", O_RDONLY), "r"));
    closedir(opendir("."));
    closedir(fdopendir(open(".", O_RDONLY)));
#ifndef __aarch64__
    pclose(popen("true", "r"));
#endif
    must(getifaddrs(&interfaces));
    freeifaddrs(interfaces);
    if_freenameindex(if_nameindex());
}

APART static void tidy(void)
{
    int made[64];
    for (int i = open_all(made); i-- > 0;)
        must(i % 2 ? close(made[i]) : (int)syscall(SYS_close, made[i]));
    fail();
    must(fcntl(1, F_GETFL));
    must(fcntl(1, F_GETFD));
    must(dup2(1, 1));
    int twice = must(dup(1));
    must(dup2(2, twice));
    close(twice);
    close(twice);
    for (int number = 600; number < 606; number++)
        must(dup2(1, number));
    must(close_range(600, 601, 0));
    must((int)syscall(SYS_close_range, 602, 603, 0));
    closefrom(604);
    use_library();
}

/* Leaves 0, 700, 702 and 703. */
APART static void edges(void)
{
    int input = must(dup(0));
    close(0);
    if (open("/dev/null", O_RDONLY) != 0)
        abort();
    must(dup2(input, 0));
    close(input);
    for (int number = 700; number < 704; number++)
        must(dup2(1, number));
    must(close_range(701, 701, 0));
    must(close_range(700, ~0U, CLOSE_RANGE_CLOEXEC));
    for (int i = 0; i < 4; i++)
        close(older[i]);
}

static void note_cleanup(int *unused)
{
    cleanups++;
}

/* With -fexceptions, the cleanup runs only if the unwinder gets through `accept`. */
static void *wait_for_client(void *unused)
{
    __attribute__((cleanup(note_cleanup))) int guard = 0;
    accept(listener, NULL, NULL);
    return unused;
}

APART static void cancel(void)
{
    pthread_t thread;
    int before = cleanups;
    pthread_create(&thread, NULL, wait_for_client, NULL);
    usleep(10000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    if (cleanups != before + 1)
        abort();
    must(dup(1));
}

static void *churn(void *unused)
{
    for (int i = 0; i < 300; i++) {
        int ends[2];
        must(pipe(ends));
        close(ends[0]);
        if (i % 100 != 0)
            close(ends[1]);
    }
    return unused;
}

static void race(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void open_unseen(void)
{
    close(must(dup(1)));
    close(must((int)syscall(SYS_dup, 1)));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*work)(void);
    } kinds[] = {{"leak", leak},     {"tidy", tidy}, {"edges", edges},
                 {"cancel", cancel}, {"race", race}, {"unseen", open_unseen}};
    for (int i = 0; i < 4; i++)
        older[i] = must(dup(1));
    listener = must(socket(AF_UNIX, SOCK_STREAM, 0));
    must(bind(listener, (struct sockaddr *)&address, sizeof address));
    must(listen(listener, 8));
    puts("ready");
    for (char line[8]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done"))
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
            if (strcmp(argv[argc - 1], kinds[i].name) == 0)
                kinds[i].work();
}
