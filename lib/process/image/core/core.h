/* Reads the image of a process from an ELF core file, the kernel's or gcore's. A core is untrusted:
 * one that is cut or damaged gives a partial image with warnings, or an error. */
#pragma once

#include "process/image/filter.h"

/* On failure the image is left empty. */
struct error *image_of_core(const char *path, const struct record_rules *rules,
                            struct process_image *image) MUST_CHECK;
