/* The values that a process has left with the kernel, as far as /proc shows them. */
#pragma once

#include "process/image/image.h"

/* Replaces the image's `kernel_words`. Returns whether the process has an io_uring, whose pending
 * requests hold values that cannot be seen. */
bool read_kernel_words(int32_t tid, struct process_image *image);
