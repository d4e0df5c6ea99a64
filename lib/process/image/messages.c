#include "process/image/messages.h"

#include "base/io/file.h"
#include "base/text.h"
#include "process/proc.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/xattr.h>
#include <unistd.h>

#define UNREAD_MESSAGES "messages that it has sent to itself wait to be read"

static size_t count_waiting_bytes(int file)
{
    int count = 0;
    return ioctl(file, FIONREAD, &count) == 0 && count > 0 ? (size_t)count : 0;
}

/* Without taking them out. Returns how many it got. */
static size_t peek_into_pipe(int pipe, void *bytes, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return 0;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    fcntl(writing, F_SETPIPE_SZ, fcntl(pipe, F_GETPIPE_SZ));
    ssize_t got = tee(pipe, writing, size, SPLICE_F_NONBLOCK) > 0 ? read(reading, bytes, size) : 0;
    return (size_t)MAX(got, 0);
}

void read_own_pipe(const char *path, struct process_image *image)
{
    AUTO_CLOSE int pipe = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const size_t waiting = count_waiting_bytes(pipe);
    AUTO_FREE unsigned char *bytes = must_alloc(waiting, 1);
    const size_t size = waiting > 0 ? peek_into_pipe(pipe, bytes, waiting) : 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at++) {
        uint64_t word = cursor_u64_at(cursor_over(bytes, size), at);
        if (image_region_at(image, word))
            image_add_kernel_word(image, word, "pipe");
    }
    image_add_unread_words(image, (waiting - size) / sizeof(uint64_t), UNREAD_MESSAGES);
}

void count_own_messages(const char *path, int descriptor, struct process_image *image)
{
    char protocol[32] = "";
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
        !starts_with(protocol, "UNIX"))
        return;
    AUTO_CLOSE int socket = proc_take_descriptor(image->pid, descriptor);
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid == image->pid)
        image_add_unread_words(image, count_waiting_bytes(socket) / sizeof(uint64_t),
                               UNREAD_MESSAGES);
}
