#include "process/image/live/messages.h"

#include "base/io/file.h"
#include "base/io/parallel.h"
#include "base/text.h"
#include "process/hold/calls.h"
#include "process/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define USUAL_PIPE_SIZE (64 * KIB)
#define LONGEST_PEEK (200 * MILLISECOND)
#define MOST_DATAGRAMS 512
#define UNREAD_MESSAGES "messages that it has sent to itself wait to be read"

static size_t count_waiting_bytes(int file)
{
    int count = 0;
    return ioctl(file, FIONREAD, &count) == 0 && count > 0 ? (size_t)count : 0;
}

static void add_pointers(struct process_image *image, struct cursor bytes, const char *keeper)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= cursor_left(&bytes); at++) {
        uint64_t word = cursor_u64_at(bytes, at);
        /* During a fork, the regions are those of a moment before. */
        if (word != 0 && (image_region_at(image, word) || image->snapshot == SNAPSHOT_FORK))
            image_add_kernel_word(image, word, keeper);
    }
}

/* What a thread of ours copies out of a pipe. */
struct peek {
    char path[48];
    int pipe; /* or -1, and then it is opened by its path */
    size_t size;
    unsigned char bytes[USUAL_PIPE_SIZE];
    size_t unread;
};

static void *peek_into_pipe(void *context)
{
    struct peek *peek = context;
    int ends[2];
    if (peek->pipe < 0)
        peek->pipe = open(peek->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        tee(peek->pipe, ends[1], sizeof peek->bytes, SPLICE_F_NONBLOCK);
        const ssize_t got = read(ends[0], peek->bytes, sizeof peek->bytes);
        peek->size = (size_t)MAX(got, 0);
        close(ends[0]);
        close(ends[1]);
    }
    const size_t waiting = peek->pipe < 0 ? USUAL_PIPE_SIZE : count_waiting_bytes(peek->pipe);
    peek->unread = waiting - MIN(waiting, peek->size);
    close(peek->pipe);
    return NULL;
}

static bool is_descriptor_of(int pipe, int32_t tid, uint64_t descriptor)
{
    AUTO_FREE char *path = must_format("/proc/%d/fd/%d", tid, (int)descriptor);
    return same_file(pipe, path);
}

static bool is_being_spliced(const char *path, const struct process_image *image)
{
    AUTO_CLOSE int pipe = open(path, O_PATH | O_CLOEXEC);
    struct blocked_call call;
    ARRAY_FOR_EACH(thread, &image->threads)
        if ((thread->system_call == SYS_splice || thread->system_call == SYS_sendfile) &&
            read_blocked_call(thread->tid, &call) == 0 &&
            (is_descriptor_of(pipe, thread->tid, call.arguments[0]) ||
             is_descriptor_of(pipe, thread->tid, call.arguments[2])))
            return true;
    return false;
}

/* Of all that can be asked of a pipe, only poll does not wait for its lock. A splice keeps that for
 * as long as it is blocked, perhaps in another process, so the hold itself must not ask for more.
 */
void read_own_pipe(int descriptor, struct process_image *image)
{
    int pipe = proc_take_descriptor(image->pid, descriptor);
    if (pipe >= 0 && !is_readable_now(pipe)) {
        close_pointee(&pipe);
        return;
    }
    struct peek *peek = must_alloc(1, sizeof *peek);
    peek->pipe = pipe;
    snprintf(peek->path, sizeof peek->path, "/proc/%d/fd/%d", image->threads.items[0].tid,
             descriptor);
    pthread_t thread;
    const bool has_thread = !is_being_spliced(peek->path, image) &&
                            pthread_create(&thread, NULL, peek_into_pipe, peek) == 0;
    const bool is_done = has_thread && join_within(thread, LONGEST_PEEK);
    if (is_done)
        add_pointers(image, cursor_over(peek->bytes, peek->size), "pipe");
    image_add_unread_words(image, (is_done ? peek->unread : USUAL_PIPE_SIZE) / sizeof(uint64_t),
                           UNREAD_MESSAGES);
    if (!has_thread)
        close_pointee(&pipe);
    if (has_thread && !is_done)
        pthread_detach(thread); /* and it keeps its buffer */
    else
        free(peek);
}

static int option_of(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

void read_own_socket(const char *path, int descriptor, struct process_image *image)
{
    char protocol[32] = "";
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
        !starts_with(protocol, "UNIX"))
        return;
    AUTO_CLOSE int socket = proc_take_descriptor(image->pid, descriptor);
    struct ucred peer;
    const size_t waiting = count_waiting_bytes(socket);
    if (waiting == 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.pid != image->pid)
        return;
    /* In any other, a peek could take a pending error, or move the process's own place. */
    const bool may_peek =
        option_of(socket, SO_TYPE) == SOCK_STREAM && option_of(socket, SO_PEEK_OFF) < 0;
    AUTO_FREE void *bytes = must_alloc(waiting, 1);
    const ssize_t got = may_peek ? recv(socket, bytes, waiting, MSG_PEEK | MSG_DONTWAIT) : 0;
    const size_t size = (size_t)MAX(got, 0);
    add_pointers(image, cursor_over(bytes, size), "socket");
    /* Of datagrams, only the size of the first is told. */
    const size_t messages = option_of(socket, SO_TYPE) == SOCK_DGRAM ? MOST_DATAGRAMS : 1;
    image_add_unread_words(image, (waiting - size) / sizeof(uint64_t) * messages, UNREAD_MESSAGES);
}
