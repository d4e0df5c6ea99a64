/* Threads pass pointers to each other through pipes and socket pairs. One that is on its way may be
 * the only pointer to its block. */
#pragma once

#include "process/image/image.h"

/* Adds what waits in a pipe of which the process has both ends. `path` is its link in /proc. */
void read_own_pipe(const char *path, struct process_image *image);
/* Counts what waits in a socket, if the process made its other end. Even a peek can act on one. */
void count_own_messages(const char *path, int descriptor, struct process_image *image);
