/* The blocks that the C and C++ runtimes allocate once and keep for the life of the process. */
#pragma once

#include "symbols/symbolizer.h"

/* Such as "stdio buffer"; NULL if the stack is not one of those. It reads no DWARF. */
const char *runtime_label(struct symbolizer *symbolizer, stack_id id, uint64_t size);
