#include "process/image/kernel_words.h"

#include "base/io/file.h"
#include "process/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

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
        if (source->take(&rest, &value) && value != 0)
            ARRAY_PUSH(&image->kernel_words, (struct kernel_word){value, source->keeper});
    }
}

static bool link_is(const char *link, ssize_t length, const char *name)
{
    return length > 0 && span_equals((struct span){link, link + length}, name);
}

bool read_kernel_words(int32_t tid, struct process_image *image)
{
    image->kernel_words.count = 0;
    AUTO_FREE char *timers = read_kernel_file("/proc/%d/timers", tid);
    add_words(image, timers, &timer_value);

    AUTO_CLOSE int folder = proc_open(tid, "fd");
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(folder, ".", &descriptors);
    bool has_ring = false;
    ARRAY_FOR_EACH(descriptor, &descriptors) {
        char name[16];
        char link[32];
        snprintf(name, sizeof name, "%d", *descriptor);
        ssize_t length = readlinkat(folder, name, link, sizeof link);
        bool is_ring = link_is(link, length, "anon_inode:[io_uring]");
        if (!is_ring && !link_is(link, length, "anon_inode:[eventpoll]"))
            continue;
        AUTO_FREE char *text = read_kernel_file("/proc/%d/fdinfo/%s", tid, name);
        add_words(image, text, is_ring ? &ring_request : &epoll_data);
        if (is_ring)
            add_words(image, text, &ring_buffer);
        has_ring |= is_ring;
    }
    return has_ring;
}
