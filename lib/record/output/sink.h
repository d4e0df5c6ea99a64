/* Writes the recording from a thread of its own, so that a slow disk or reader does not keep the
 * kernel's rings waiting.
 *
 * If a write fails, the file is made to end inside a record. That needs no room on a full disk, and
 * tells every reader that the recording is cut short. */
#pragma once

#include "record/output/recording_file.h"

#include <pthread.h>

typedef ARRAY(byte_array) batch_array;

/* Is shown each batch before it is written, on the sink's thread. All zeros is none. */
struct sink_tap {
    void (*take)(void *context, const byte_array *bytes);
    void *context;
};

struct sink {
    const char *path;
    struct sink_tap tap;
    int copy; /* a pipe that is given everything too, or -1 */
    struct recording_file file;
    uint64_t largest_backlog;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    /* The thread's own, until sink_close: */
    uint64_t bytes_written, samples_written;
    bool ends_in_sample;

    /* Under the lock: */
    batch_array queue;
    uint64_t backlog; /* the bytes submitted and not yet written */
    int failure;      /* errno */
    bool is_closing;
};

/* `header` is written at once, and emptied. */
struct error *sink_open(struct sink *sink, const char *path, uint64_t largest_backlog,
                        struct sink_tap tap, int copy, byte_array *header) MUST_CHECK;
/* Takes whole records, and empties `records`. */
void sink_submit(struct sink *sink, byte_array *records);

enum sink_state {
    SINK_READY,
    SINK_BEHIND, /* the caller should submit no more for now */
    SINK_FAILED
};
enum sink_state sink_state(struct sink *sink);
void sink_wait_while_behind(struct sink *sink);
/* Waits until all that was submitted is written. The tap sees nothing after that. */
void sink_end_tap(struct sink *sink);

/* Waits for the rest to be written. A reader that has gone away is no error. */
struct error *sink_close(struct sink *sink) MUST_CHECK;
