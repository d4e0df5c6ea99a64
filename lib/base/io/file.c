#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

void close_pointee(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

int open_regular_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct error *read_file(const char *path, size_t limit, char **text, size_t *size)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno("%s", path);

    ARRAY(char) content = {0};
    ssize_t got;
    do {
        ARRAY_RESERVE(&content, content.count + 4096);
        got = TEMP_FAILURE_RETRY(
            read(descriptor, content.items + content.count, content.capacity - content.count));
        content.count += (size_t)MAX(got, 0);
    } while (got > 0 && content.count <= limit);

    if (got != 0) {
        struct error *error = got < 0 ? error_from_errno("%s", path)
                                      : error_new("%s: larger than %zu bytes", path, limit);
        ARRAY_FREE(&content);
        return error;
    }
    if (size)
        *size = content.count;
    ARRAY_PUSH(&content, '\0');
    *text = content.items;
    return NULL;
}

size_t write_fully(int descriptor, const void *bytes, size_t size)
{
    size_t written = 0;
    while (written < size) {
        ssize_t step =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + written, size - written));
        if (step <= 0)
            break;
        written += (size_t)step;
    }
    return written;
}

bool same_file(int descriptor, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool descriptors_are_running_out(void)
{
    int spare[8];
    size_t count = 0;
    while (count < COUNT_OF(spare) && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(spare[i]);
    return count < COUNT_OF(spare);
}

void allow_many_descriptors(void)
{
    enum {
        USUAL_KERNEL_LIMIT = 1 << 20
    };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    rlim_t most = MAX(limit.rlim_max, USUAL_KERNEL_LIMIT);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most}) != 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool is_readable_now(int descriptor)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) > 0;
}
