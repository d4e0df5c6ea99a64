/* The steps that all ways of taking an image share. Each begins with a rehearsal on the running
 * process, which tells what it would cost. Before a long pause the rehearsal reads all the memory,
 * so that the pause need filter only what has changed. */
#pragma once

#include "process/hold/hold.h"
#include "process/image/live/request.h"
#include "process/image/live/survey.h"

#define LONGEST_STOPPING (5 * SECOND)
#define THREAD_WOKE "a thread that a stop would disturb woke during the copy"

struct taking {
    struct process_image *image;
    struct image_request request;
    struct survey survey;
    nanoseconds estimate, stopping; /* of the pause; the second is a part of the first */
    bool uses_records;
    range_array
        sieved; /* where the image's parts keep the pointers to: the mappings, with room to grow */
    uint64_t sieved_guard;
    const char *unheld_because; /* so the copy is of a process that ran meanwhile */
    uint64_t unread_bytes;
};

struct error *refuse_image(enum image_refusal code, struct error *error) MUST_CHECK;
/* Of an errno; NULL for 0. */
struct error *explain_failure(const struct taking *taking, int code) MUST_CHECK;

/* Surveys the process, and refuses if that way needs too long a pause or too much memory. */
struct error *rehearse(struct taking *taking, enum snapshot_way way) MUST_CHECK;
struct error *survey_process(struct taking *taking) MUST_CHECK;

/* Reads the survey's pieces into the image. `mappings` are the process's, or NULL for the image's.
 */
struct error *copy_surveyed(struct taking *taking, const range_array *mappings,
                            enum known_parts known_parts) MUST_CHECK;
/* Without a pause. */
struct error *read_threads_as_they_run(struct taking *taking) MUST_CHECK;
/* All but the memory, once the image has its threads and regions. */
void read_kernels_part(struct taking *taking);
void open_modules(const struct taking *taking);

/* Sets the image's time. Returns the real one, for tell_time. */
nanoseconds date_image(struct taking *taking);
void tell_time(const struct taking *taking, nanoseconds time);

/* For the work of a hold, or with NULL for a process that the caller holds. */
struct error *read_held_threads_of(struct taking *taking, const struct hold *hold) MUST_CHECK;
/* Holds the process for `work`, but for one thread if that is not 0, and notes the pause. */
struct error *hold_process(struct taking *taking, int32_t spared,
                           struct error *(*work)(struct hold *hold, void *context), void *context)
    MUST_CHECK;
