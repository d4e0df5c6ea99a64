/* Writes the recording from a thread of its own, so that a slow disk or reader does not keep the
 * kernel's rings waiting. If a write fails, the file is cut back to its last whole record. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct sink {
    const char *path;
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock: */
    byte_array queue;
    uint64_t written;
    int failure; /* errno */
    bool is_closing;
};

/* "-" is standard output. A new file has mode 0600, and an existing one is kept as PATH.old.
 * `header` is written at once, and emptied. */
struct error *sink_open(struct sink *sink, const char *path, byte_array *header) MUST_CHECK;
/* Takes whole records, and empties `records`. */
void sink_submit(struct sink *sink, byte_array *records);

enum sink_state {
    SINK_READY,
    SINK_BEHIND,
    SINK_FAILED
};
enum sink_state sink_state(struct sink *sink);

/* Waits for the rest to be written. A reader that has gone away is no error. */
struct error *sink_close(struct sink *sink) MUST_CHECK;
