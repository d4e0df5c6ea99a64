/* How the image of a running process is to be taken, and why that may be refused. */
#pragma once

#include "process/image/filter.h"

/* The `code` of the errors that a caller may want to tell apart. */
enum image_refusal {
    IMAGE_PAUSE_TOO_LONG = -1, /* the message has the estimate, and names --max-pause */
    IMAGE_CANNOT_HOLD = -2,    /* ptrace is forbidden or taken, or a thread does not stop */
    IMAGE_NO_MEMORY = -3,      /* it would not fit in the machine or the control group */
    IMAGE_PROCESS_GONE = -4,
};

struct image_request {
    int32_t pid;
    struct snapshot_options options;
    const struct record_rules *rules;
    bool wants_contents; /* the image is whole, if that costs little */
    bool is_held;        /* the calling thread traces all its threads, and they are stopped */
    bool may_try_again;  /* so SNAPSHOT_AUTO fails too, if it cannot hold the process just now */
    /* Unless NULL, it is called as soon as the image's instant is certain, and perhaps again. */
    void (*when_dated)(void *context, nanoseconds time);
    void *context;
};
