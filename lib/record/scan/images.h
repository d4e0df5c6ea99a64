/* The images of the traced processes, taken while the probes are still on.
 *
 * A block that was born before its process's image and is still live when the trace ends was there
 * all along, so an address cannot have changed hands unseen. The recorder must go on reading the
 * rings meanwhile, and so the images are taken on another thread. */
#pragma once

#include "process/charge.h"
#include "process/exit_watch.h"
#include "process/image/live/live.h"

struct closing_image {
    int32_t pid;
    bool is_at_exit;
    struct error *error; /* or else the image is there */
    struct process_image image;
    struct own_memory sampler;
};

struct closing_images {
    struct snapshot_options snapshot;
    bool wants_contents;
    struct exit_watch exit_watch; /* for a launched command */
    /* Becomes readable at `last_instant`, when the last process is held and the trace may end. */
    int may_end;
    _Atomic nanoseconds last_instant;

    ARRAY(struct closing_image) list; /* not to be read before closing_images_wait */
    ARRAY(int32_t) wanted;
    nanoseconds grace;
    pthread_t thread;
    bool has_thread;
};

/* It must not be moved afterwards. */
struct error *closing_images_init(struct closing_images *images, struct snapshot_options snapshot,
                                  bool wants_contents) MUST_CHECK;
void closing_images_deinit(struct closing_images *images);

/* Starts on those of the processes that have no image yet. `was_interrupted` gives a launched
 * command a moment to end of the same Ctrl-C. */
void closing_images_begin(struct closing_images *images, const struct number_set *pids,
                          bool was_interrupted);
/* Afterwards no process is held or watched. It may be called twice. */
void closing_images_wait(struct closing_images *images);
