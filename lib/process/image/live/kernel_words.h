/* The values that a process has left with the kernel, as far as /proc shows them. */
#pragma once

#include "process/image/image.h"

/* Adds to the image's `kernel_words` and `unread_words`. It must have its regions. */
void read_kernel_words(int32_t tid, struct process_image *image);
