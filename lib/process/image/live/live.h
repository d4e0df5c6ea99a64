/* Takes the image of a running process. Unless it is to fork, nothing is written to it or run in
 * it. It runs on however this program ends. */
#pragma once

#include "process/image/live/request.h"

/* On failure the image is left empty. */
struct error *take_image(const struct image_request *request, struct process_image *image)
    MUST_CHECK;
