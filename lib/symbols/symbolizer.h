/* Gives frames their functions, files, lines and inlined calls. Each frame is resolved once, and
 * only when asked for. All strings last as long as the symbolizer. */
#pragma once

#include "elf/module.h"
#include "stacks/stacks.h"
#include "symbols/role.h"

/* One function of a backtrace. What is unknown is NULL or 0. */
struct location {
    const char *function;  /* demangled */
    const char *symbol;    /* as the linker knows it */
    const char *bare_name; /* of an inlined call: without its class or namespace */
    const char *file;
    const char *module;
    uint64_t offset;       /* what addr2line takes for that module */
    uint64_t function_key; /* equal within one function, even without a name, and in every run */
    uint32_t line;
    frame_id frame;         /* the frame that it came from */
    bool is_inlined;        /* into the next location */
    bool is_rejoined;       /* the compiler split the function, and inlined the rest back into it */
    bool is_whole_function; /* it stands for several places in the function */
    bool is_python;
    uint8_t role; /* enum code_role */
};

typedef ARRAY(struct location) location_array;

struct module_symbols;
struct frame_symbols;

/* Set the first two members and leave the rest zero. */
struct symbolizer {
    struct modules *modules;
    const struct stacks *stacks;
    /* May be set for a summary. The C library's frames then get names but no lines or types:
     * decompressing its debug file takes longer than reading most traces. */
    bool is_brief;

    ARRAY(struct module_symbols *) of_module;
    ARRAY(struct frame_symbols) of_frame;
    struct string_set names;
};

void symbolizer_deinit(struct symbolizer *symbolizer);

/* NULL if the frame's module is unknown. */
struct module *symbolizer_module_of(const struct symbolizer *symbolizer, frame_id frame);

/* The frame's inlined calls and then its own function. The array may move at the next call, but
 * its items stay. */
const location_array *symbolize_frame(struct symbolizer *symbolizer, frame_id id) NEVER_NULL;

/* Appends the stack's locations, innermost first. */
void symbolize_stack(struct symbolizer *symbolizer, stack_id id, location_array *locations);

/* The name of the frame's own function, or NULL, without the cost of reading DWARF. */
const char *symbolizer_quick_name(struct symbolizer *symbolizer, frame_id frame);

/* Whether the frame is main's, or of the code that starts a process, thread or context. As cheap.
 */
bool symbolizer_is_outermost(struct symbolizer *symbolizer, frame_id id);

/* Whether the frame's file would have names to give, but cannot be had. */
bool symbolizer_lacks_file(struct symbolizer *symbolizer, frame_id id);

/* Names up to `limit` record types of that size known to the frame's compilation unit. */
size_t symbolizer_find_types(struct symbolizer *symbolizer, frame_id frame, uint64_t size,
                             const char **names, size_t limit);
