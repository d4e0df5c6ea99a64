/* Lists the blocks of glibc's malloc, without symbols. docs/internals/scanning.md has the method.
 */
#pragma once

#include "scan/heap/layout.h"

/* False, with an empty layout, if the process has no glibc whose main arena can be recognized. */
bool walk_glibc(const struct process_image *image, struct heap_layout *layout);
