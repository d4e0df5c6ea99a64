#include "process/image/live/kernel_words.h"

#include "base/io/file.h"
#include "base/text.h"
#include "process/image/live/messages.h"
#include "process/proc.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define RING "anon_inode:[io_uring]"
#define PENDING_REQUESTS "the kernel does not show what pending requests for I/O point to"
#define AIO_EVENT_SIZE 32

/* A kind of line in a file of /proc: the value follows the marker. */
struct source {
    const char *keeper, *marker;
    bool (*take)(struct span *span, uint64_t *value);
};

static const struct source epoll_data = {"epoll", " data:", span_take_hex};
static const struct source timer_value = {"timer", "/", span_take_hex}; /* "signal: 14/VALUE" */
static const struct source ring_request = {"io_uring", "user_data:", span_take_decimal};
static const struct source ring_buffer = {"io_uring", ": 0x", span_take_hex};

static void add_words(struct process_image *image, const char *text, const struct source *source)
{
    for (struct span rest = span_of(text); (rest.at = span_find(rest, source->marker));) {
        span_drop_prefix(&rest, source->marker);
        rest = span_trim(rest);
        uint64_t value;
        if (source->take(&rest, &value))
            image_add_kernel_word(image, value, source->keeper);
    }
}

/* A request that completes many times spoils the difference, and is one of those that poll. The
 * queue of completions is made to have room for all that are pending. */
static uint64_t count_pending_requests(const char *text)
{
    uint64_t polling = 0;
    for (const char *at = strstr(text, "PollList:"); at && (at = strstr(at + 1, " op=")); polling++)
        continue;
    if (span_is_empty(
            proc_find_value(text, "CqTail"))) /* the ring was busy, or the kernel is old */
        return ANY_NUMBER;
    int32_t unanswered =
        (int32_t)(proc_find_number(text, "SqHead") - proc_find_number(text, "CqTail"));
    uint64_t mask = 0;
    struct span value = proc_find_value(text, "CqMask");
    span_take_number(&value, &mask);
    return unanswered == 0 && polling == 0 ? 0
                                           : polling + MAX((uint64_t)MAX(unanswered, 0), mask + 1);
}

static void add_mapped_queues(struct process_image *image, bool has_ring_descriptor)
{
    ARRAY_FOR_EACH(region, &image->regions) {
        if (region->file && starts_with(region->file->path, "/[aio]"))
            image_add_unread_words(image, 2 * (region->end - region->start) / AIO_EVENT_SIZE,
                                   PENDING_REQUESTS);
        if (region->file && strcmp(region->file->path, RING) == 0 && !has_ring_descriptor)
            image_add_unread_words(image, ANY_NUMBER, PENDING_REQUESTS);
    }
}

struct pipe_ends {
    int reading; /* its descriptor, plus 1 */
    bool has_writing;
};

struct pipes {
    struct string_set names;
    ARRAY(struct pipe_ends) ends;
};

/* A link has the permissions of its end. */
static void note_pipe_end(struct pipes *pipes, const char *path, const char *name, int descriptor)
{
    struct pipe_ends *ends =
        ARRAY_AT_GROWING(&pipes->ends, string_set_intern(&pipes->names, name, strlen(name)));
    struct stat link = {0};
    lstat(path, &link);
    ends->has_writing |= (link.st_mode & S_IWUSR) != 0;
    ends->reading = link.st_mode & S_IRUSR ? descriptor + 1 : ends->reading;
}

static void read_own_pipes(struct pipes *pipes, struct process_image *image)
{
    ARRAY_FOR_EACH(ends, &pipes->ends)
        if (ends->reading && ends->has_writing)
            read_own_pipe(ends->reading - 1, image);
    ARRAY_FREE(&pipes->ends);
    string_set_deinit(&pipes->names);
}

static void add_facts(struct process_image *image, int32_t tid, int descriptor, bool is_ring)
{
    AUTO_FREE char *text = read_kernel_file("/proc/%d/fdinfo/%d", tid, descriptor);
    add_words(image, text, is_ring ? &ring_request : &epoll_data);
    if (!is_ring)
        return;
    add_words(image, text, &ring_buffer);
    /* Each has its buffer, and the value by which the program knows it. */
    image_add_unread_words(image, 2 * count_pending_requests(text), PENDING_REQUESTS);
}

void read_kernel_words(int32_t tid, struct process_image *image)
{
    AUTO_FREE char *timers = read_kernel_file("/proc/%d/timers", tid);
    add_words(image, timers, &timer_value);

    AUTO_CLOSE int folder = proc_open(tid, "fd");
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(folder, ".", &descriptors);
    struct pipes pipes = {0};
    bool has_ring = false;
    ARRAY_FOR_EACH(descriptor, &descriptors) {
        AUTO_FREE char *path = must_format("/proc/%d/fd/%d", tid, *descriptor);
        char link[32] = "";
        if (readlinkat(folder, path_basename(path), link, sizeof link - 1) < 0)
            continue;
        const bool is_ring = strcmp(link, RING) == 0;
        if (is_ring || strcmp(link, "anon_inode:[eventpoll]") == 0)
            add_facts(image, tid, *descriptor, is_ring);
        else if (starts_with(link, "socket:"))
            read_own_socket(path, *descriptor, image);
        else if (starts_with(link, "pipe:"))
            note_pipe_end(&pipes, path, link, *descriptor);
        has_ring |= is_ring;
    }
    read_own_pipes(&pipes, image);
    add_mapped_queues(image, has_ring);
}
