/* Takes the image of a running process. Its threads are held only while its memory is copied;
 * nothing is written to it or run in it, and it runs on however this program ends. */
#pragma once

#include "process/image/image.h"

#define DEFAULT_MAX_PAUSE SECOND

/* The `code` of the errors that a caller may want to tell apart. */
enum image_refusal {
    IMAGE_PAUSE_TOO_LONG = -1, /* the message has the estimate, and names --max-pause */
    IMAGE_CANNOT_HOLD = -2,    /* ptrace is forbidden or taken, or a thread does not stop */
    IMAGE_NO_MEMORY = -3,      /* the copy would not fit in the machine or the control group */
    IMAGE_PROCESS_GONE = -4,
};

struct image_request {
    int32_t pid;
    nanoseconds max_pause;
    bool is_held; /* the calling thread traces all its threads, and they are stopped */
    /* Unless NULL, it is called during the hold, as soon as the image's instant is certain. */
    void (*when_dated)(void *context, nanoseconds time);
    void *context;
};

/* On failure these leave the image empty. */
struct error *take_image(const struct image_request *request, struct process_image *image)
    MUST_CHECK;
struct error *image_of_process(int32_t pid, nanoseconds max_pause, struct process_image *image)
    MUST_CHECK;
