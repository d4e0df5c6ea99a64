#include "record/output/sink.h"

#include "base/io/file.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <unistd.h>

/* Returns whether the last whole record ends at `size`. */
static bool count_records(struct sink *sink, const byte_array *batch, size_t size)
{
    size_t at = 0;
    while (at < size) {
        struct perf_event_header header;
        memcpy(&header, batch->items + at, sizeof header);
        at += header.size;
        if (at <= size) {
            sink->ends_in_sample = header.type == PERF_RECORD_SAMPLE;
            sink->samples_written += sink->ends_in_sample;
        }
    }
    sink->bytes_written += size;
    return at == size;
}

static void cut_into_last_record(struct sink *sink)
{
    off_t end = lseek(sink->file.descriptor, 0, SEEK_CUR);
    if (end > 0 && ftruncate(sink->file.descriptor, end - 1) == 0) {
        sink->bytes_written--;
        sink->samples_written -= sink->ends_in_sample;
    }
}

static void show_to_tap(const struct sink *sink, const byte_array *batch)
{
    if (sink->tap.take)
        sink->tap.take(sink->tap.context, batch);
    if (sink->copy >= 0)
        write_fully(sink->copy, batch->items, batch->count);
}

/* Returns 0 or an errno. */
static int write_batch(struct sink *sink, const byte_array *batch)
{
    show_to_tap(sink, batch);
    size_t written = write_fully(sink->file.descriptor, batch->items, batch->count);
    int failure = written < batch->count ? errno ?: EIO : 0;
    if (count_records(sink, batch, written) && failure)
        cut_into_last_record(sink);
    if (sink->samples_written > 0)
        recording_file_settle(&sink->file);
    return failure;
}

/* Called, and returns, with the lock. */
static void write_queue(struct sink *sink)
{
    AUTO_FREE batch_array batches = sink->queue;
    sink->queue = (batch_array){0};
    ARRAY_FOR_EACH(batch, &batches) {
        int failure = sink->failure;
        pthread_mutex_unlock(&sink->lock);
        failure = failure ?: write_batch(sink, batch);
        free(batch->items);
        pthread_mutex_lock(&sink->lock);
        sink->backlog -= batch->count;
        sink->failure = failure;
        pthread_cond_broadcast(&sink->changed);
    }
}

static void *write_until_closed(void *context)
{
    struct sink *sink = context;
    pthread_mutex_lock(&sink->lock);
    while (sink->queue.count > 0 || !sink->is_closing) {
        if (sink->queue.count > 0)
            write_queue(sink);
        else
            pthread_cond_wait(&sink->changed, &sink->lock);
    }
    pthread_mutex_unlock(&sink->lock);
    return NULL;
}

struct error *sink_open(struct sink *sink, const char *path, uint64_t largest_backlog,
                        struct sink_tap tap, int copy, byte_array *header)
{
    *sink = (struct sink){.path = path,
                          .tap = tap,
                          .copy = copy,
                          .largest_backlog = largest_backlog,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .bytes_written = header->count};
    TRY(recording_file_open(&sink->file, path));

    /* The recorder runs at real-time priority, and must not wait for a starved writer. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&sink->lock, &attributes);

    if (write_fully(sink->file.descriptor, header->items, header->count) == header->count) {
        show_to_tap(sink, header);
        header->count = 0;
        errno = pthread_create(&sink->thread, NULL, write_until_closed, sink);
        if (errno == 0)
            return NULL;
    }
    struct error *error = error_from_errno("cannot write %s", path);
    recording_file_close(&sink->file, true);
    return error;
}

void sink_submit(struct sink *sink, byte_array *records)
{
    if (records->count == 0)
        return;
    /* A copy has no spare capacity, so the backlog takes no more than it counts. */
    byte_array batch = {0};
    ARRAY_APPEND(&batch, records->items, records->count);
    records->count = 0;

    pthread_mutex_lock(&sink->lock);
    ARRAY_PUSH(&sink->queue, batch);
    sink->backlog += batch.count;
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
}

enum sink_state sink_state(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    enum sink_state state = sink->backlog > sink->largest_backlog ? SINK_BEHIND : SINK_READY;
    if (sink->failure)
        state = SINK_FAILED;
    pthread_mutex_unlock(&sink->lock);
    return state;
}

static void wait_for_backlog(struct sink *sink, uint64_t most)
{
    pthread_mutex_lock(&sink->lock);
    while (sink->backlog > most)
        pthread_cond_wait(&sink->changed, &sink->lock);
    pthread_mutex_unlock(&sink->lock);
}

void sink_wait_while_behind(struct sink *sink)
{
    wait_for_backlog(sink, sink->largest_backlog);
}

void sink_end_tap(struct sink *sink)
{
    wait_for_backlog(sink, 0);
    sink->tap = (struct sink_tap){0};
}

struct error *sink_close(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->is_closing = true;
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    pthread_join(sink->thread, NULL);

    bool is_worthless = sink->failure && sink->samples_written == 0;
    int closing = recording_file_close(&sink->file, is_worthless);
    sink->bytes_written = is_worthless ? 0 : sink->bytes_written;
    errno = sink->failure ?: closing;
    if (errno == 0 || errno == EPIPE)
        return NULL;
    return is_worthless ? error_from_errno("cannot write %s", sink->path)
                        : error_from_errno("recording stopped early, and %s holds what came before",
                                           sink->path);
}
