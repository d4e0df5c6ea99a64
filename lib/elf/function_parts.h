/* Where a function's code is, in a file that may be stripped. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* Offsets in the file. gcc moves the code that seldom runs far away, where it has no name. */
struct function_parts {
    struct {
        uint64_t start, size;
    } main, cold;
};

/* All zeros unless the file exports it. */
struct function_parts find_exported_function(Elf *elf, const char *name);

static inline bool function_has(const struct function_parts *parts, uint64_t offset)
{
    return offset - parts->main.start < parts->main.size ||
           offset - parts->cold.start < parts->cold.size;
}
