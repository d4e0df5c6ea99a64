/* Forks, execs and daemonizes, all on one CPU: there the kernel hands a task's perf events to
 * whichever relative runs next, which is when tracing is most easily lost. */
#include "books.h"

#include <sched.h>
#include <sys/wait.h>

enum {
    PARENT = 10008,
    CHILD = 10016,
    BEFORE_EXEC = 10024,
    AFTER_EXEC = 10032,
    DAEMON = 10040,
    INHERITED = 10048
};
enum {
    CHILDREN = 12
};

static void leak(size_t size, int count)
{
    for (int i = 0; i < count; i++)
        keep(malloc(size));
}

static void raise_children(size_t own_size)
{
    for (int i = 0; i < CHILDREN; i++) {
        void *inherited = keep(malloc(INHERITED));
        if (fork() == 0) {
            free(inherited);
            leak(CHILD, 1);
            _exit(0);
        }
        wait(NULL);
        leak(own_size, 1);
    }
}

static void daemonize(void)
{
    for (int i = 0; i < 2; i++) {
        if (fork() > 0) {
            sched_yield();
            _exit(0);
        }
        setsid();
    }
#ifdef AWAITS_ANCHORS
    usleep(100000);
#endif
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        leak(AFTER_EXEC, 3);
        return 0;
    }
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    begin();

    raise_children(PARENT);
    if (fork() == 0) {
        leak(BEFORE_EXEC, 5);
        execl(argv[0], argv[0], "again", NULL);
    }
    wait(NULL);
    daemonize();
    raise_children(DAEMON);

    book_size(PARENT, CHILDREN);
    book_size(DAEMON, CHILDREN);
    book_size(CHILD, 2 * CHILDREN);
    book_size(INHERITED, 2 * CHILDREN);
    book_size(AFTER_EXEC, 3);
    finish();
}
