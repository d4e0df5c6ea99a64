/* redis_load SOCKET [scripts]: keeps a Redis saturated with pipelined SETs and GETs. With
 * `scripts`, one request in a thousand is a script that it has not seen, which Redis keeps for
 * good. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    REQUESTS = 1000,
    BATCHES_IN_FLIGHT = 3
};

static char batch[64 * REQUESTS];

static size_t compose_all_but_one(void)
{
    int size = 0;
    for (int i = 0; i < REQUESTS - 1; i++)
        size += sprintf(batch + size,
                        i % 2 ? "*2\r\n$3\r\nGET\r\n$7\r\nkey:%03d\r\n"
                              : "*3\r\n$3\r\nSET\r\n$7\r\nkey:%03d\r\n$5\r\nvalue\r\n",
                        i / 2);
    return (size_t)size;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    const size_t start = compose_all_but_one();
    /* The last request of a batch is the only one whose answer is a number, and has a colon. */
    for (long sent = 0, answered = 0;;) {
        for (; sent - answered < BATCHES_IN_FLIGHT; sent++) {
            int last = argc > 2 ? sprintf(batch + start, "EVAL \"return %ld\" 0\r\n", sent)
                                : sprintf(batch + start, "DBSIZE\r\n");
            if (write(server, batch, start + (size_t)last) < 0)
                return 1;
        }
        static char answers[1 << 16];
        ssize_t size = read(server, answers, sizeof answers);
        if (size <= 0)
            return 1;
        for (char *at = answers; (at = memchr(at, ':', (size_t)(answers + size - at))); at++)
            answered++;
    }
}
