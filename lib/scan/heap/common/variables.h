/* Where an allocator's own variables may be, whether it is a library or linked in. */
#pragma once

#include "process/image/image.h"

/* The modules' data and bss, as far as those are not huge. The caller frees them. */
range_array find_variables(const struct process_image *image);
