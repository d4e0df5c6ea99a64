#include "capture/sink.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BACKLOG (128 * MIB)

static struct error *open_destination(const char *path, int *descriptor)
{
    struct stat status;
    if (strcmp(path, "-") == 0) {
        *descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (stat(path, &status) != 0) {
        *descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } else if (!S_ISREG(status.st_mode)) {
        /* Without a reader, opening a FIFO would block while the target pays for the probes. */
        *descriptor = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (*descriptor >= 0)
            fcntl(*descriptor, F_SETFL, 0);
    } else {
        AUTO_FREE char *real = realpath(path, NULL) ?: must_strdup(path);
        AUTO_FREE char *old = must_format("%s.old", real);
        if (rename(real, old) != 0)
            return error_from_errno("cannot keep the earlier recording as %s", old);
        *descriptor = open(real, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return *descriptor >= 0 ? NULL : error_from_errno("cannot write %s", path);
}

static size_t whole_records_within(const byte_array *records, size_t limit)
{
    for (size_t size = 0;;) {
        struct perf_event_header header;
        memcpy(&header, records->items + size, sizeof header);
        if (size + header.size > limit)
            return size;
        size += header.size;
    }
}

/* Returns how much of the batch stays written; if not all, errno says why. */
static size_t write_batch(int descriptor, const byte_array *batch)
{
    size_t written = write_fully(descriptor, batch->items, batch->count);
    if (written == batch->count)
        return written;
    int failure = errno;
    size_t whole = whole_records_within(batch, written);
    off_t end = lseek(descriptor, 0, SEEK_CUR);
    bool is_cut_back = end >= 0 && ftruncate(descriptor, end - (off_t)(written - whole)) == 0;
    errno = failure;
    return is_cut_back ? whole : written;
}

static void swap_arrays(byte_array *a, byte_array *b)
{
    byte_array kept = *a;
    *a = *b;
    *b = kept;
}

static void *write_until_closed(void *context)
{
    struct sink *sink = context;
    byte_array batch = {0};
    pthread_mutex_lock(&sink->lock);
    while (!sink->failure && (sink->queue.count > 0 || !sink->is_closing)) {
        if (sink->queue.count == 0) {
            pthread_cond_wait(&sink->changed, &sink->lock);
            continue;
        }
        swap_arrays(&batch, &sink->queue);
        pthread_mutex_unlock(&sink->lock);
        size_t written = write_batch(sink->descriptor, &batch);
        int failure = written < batch.count ? errno ?: EIO : 0;
        batch.count = 0;
        pthread_mutex_lock(&sink->lock);
        sink->written += written;
        sink->failure = failure;
    }
    pthread_mutex_unlock(&sink->lock);
    ARRAY_FREE(&batch);
    return NULL;
}

struct error *sink_open(struct sink *sink, const char *path, byte_array *header)
{
    *sink =
        (struct sink){.path = path, .changed = PTHREAD_COND_INITIALIZER, .written = header->count};
    TRY(open_destination(path, &sink->descriptor));

    /* The recorder runs at real-time priority, and must not wait for a starved writer. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&sink->lock, &attributes);

    if (write_fully(sink->descriptor, header->items, header->count) == header->count) {
        header->count = 0;
        errno = pthread_create(&sink->thread, NULL, write_until_closed, sink);
        if (errno == 0)
            return NULL;
    }
    struct error *error = error_from_errno("cannot write %s", path);
    close(sink->descriptor);
    return error;
}

void sink_submit(struct sink *sink, byte_array *records)
{
    pthread_mutex_lock(&sink->lock);
    if (sink->queue.count == 0)
        swap_arrays(&sink->queue, records);
    else
        ARRAY_APPEND(&sink->queue, records->items, records->count);
    pthread_cond_signal(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    records->count = 0;
}

enum sink_state sink_state(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    enum sink_state state = sink->queue.count > MAX_BACKLOG ? SINK_BEHIND : SINK_READY;
    if (sink->failure)
        state = SINK_FAILED;
    pthread_mutex_unlock(&sink->lock);
    return state;
}

struct error *sink_close(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->is_closing = true;
    pthread_cond_signal(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    pthread_join(sink->thread, NULL);
    ARRAY_FREE(&sink->queue);

    if (close(sink->descriptor) != 0 && !sink->failure)
        sink->failure = errno;
    errno = sink->failure;
    if (errno == 0 || errno == EPIPE)
        return NULL;
    return error_from_errno("recording stopped early, and %s holds what came before", sink->path);
}
