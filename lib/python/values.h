/* Reads strings and code from an interpreter's memory, whatever that comes from. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "python/layout.h"

#define LONGEST_PYTHON_NAME 1024

struct python_memory {
    /* False, with zeros, if it cannot be read. */
    bool (*read)(void *context, uint64_t address, void *into, size_t size);
    void *context;
    const struct python_layout *layout;
};

/* 0 if it cannot be read. */
uint64_t python_word(const struct python_memory *memory, uint64_t address);
/* In UTF-8, for the caller to free. NULL unless it is a whole string of a name's length. */
char *python_name(const struct python_memory *memory, uint64_t string);
/* Empty if it cannot be read. */
byte_array python_line_table(const struct python_memory *memory, uint64_t table);

/* `position` is as a frame of that code has it. Returns 0 for an instruction that has no line. */
uint32_t python_line(const struct python_layout *layout, struct cursor table, uint32_t first_line,
                     uint64_t code, uint64_t position);
