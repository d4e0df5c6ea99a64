/* Reads the threads of a process that is held: their registers, and what the kernel keeps for each.
 */
#pragma once

#include "process/hold/hold.h"
#include "process/image/image.h"

/* Replaces the image's threads, and adds to its `kernel_words` and `unread_words`. Without a hold,
 * the calling thread has stopped them all. Returns 0, ESRCH or EAGAIN. */
int read_threads(const struct hold *hold, bool uses_records, struct process_image *image);
/* Without stopping any, so the registers of those that run are old or missing. */
int read_running_threads(bool uses_records, struct process_image *image);
