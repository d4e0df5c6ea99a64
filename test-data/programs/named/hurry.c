/* Linked into a program, it skips the first 7,000 waits, and then says "ready" and waits for good. */
#include <unistd.h>

int usleep(useconds_t time)
{
    static int calls;
    if (++calls == 7000 && write(STDOUT_FILENO, "ready\n", 6) > 0)
        pause();
    return time == 0;
}
