/* Finds the programs and libraries among the files that a core names. */
#pragma once

#include "process/image/image.h"

/* A core keeps the first page of each ELF file. That gives the file's build id, and which of its
 * mappings are code, which gcore does not say. A file is opened only if its build id agrees. */
void core_identify_modules(struct process_image *image);
