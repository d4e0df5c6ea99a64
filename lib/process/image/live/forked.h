/* Takes the image from a child that the process forks. Only what a child lacks or goes on sharing
 * is read during the pause. */
#pragma once

#include "process/image/live/taking.h"

struct error *take_from_fork(struct taking *taking) MUST_CHECK;
