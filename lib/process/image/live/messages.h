/* Threads pass pointers to each other through pipes and socket pairs. One that is on its way may be
 * the only pointer to its block. */
#pragma once

#include "process/image/image.h"

/* Adds what waits in a pipe of which the process has both ends, given the one for reading. The
 * image must have its threads. */
void read_own_pipe(int descriptor, struct process_image *image);
/* Likewise for a socket, if the process made its other end. `path` is its link in /proc. */
void read_own_socket(const char *path, int descriptor, struct process_image *image);
