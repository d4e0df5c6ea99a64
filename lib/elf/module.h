/* The files whose code a trace ran, each listed once. elf/loader.h opens them. */
#pragma once

#include "arch/table.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/intern.h"
#include "elf/debug_file.h"
#include "elf/eh_frame.h"

#include <elfutils/libdwfl.h>

#define VDSO_PATH "[vdso]"

struct modules;

struct module {
    struct modules *owner;
    char *path;
    struct build_id build_id;
    uint64_t inode;   /* 0 if unknown */
    bool was_deleted; /* whatever is at `path` now is another file */
    bool is_jit;      /* anonymous code; `path` is its perf map, and offsets are addresses */
    int descriptor;   /* the very file, if the recorder could open it; else -1 */

    ARRAY(uint64_t) calls; /* evidence for module_matches_calls */
    size_t checked_calls;

    bool was_loaded, was_searched;
    bool is_forbidden; /* it cannot be had, because this user may not read it */
    Dwfl *session;
    Dwfl_Module *dwfl; /* NULL if the file cannot be had */
    Elf *elf;
    const struct arch *arch; /* NULL if the file is for an unknown processor */
    struct eh_frame eh_frame;
    uint64_t bias; /* libdwfl's addresses less the file's own */
    struct debug_file debug_file, shared_debug_file;
    bool has_dwarf; /* and all that it refers to */
    bool has_debug_frame;
    char *problem; /* for a warning */
};

/* Set the first two members and leave the rest zero. */
struct modules {
    const char *symfs; /* or NULL */
    bool is_live; /* recording: use only each module's descriptor, and never wait for a search */

    ARRAY(struct module *) list;
    struct string_set keys;
    struct debug_file expected; /* until a module takes it */
};

void modules_deinit(struct modules *modules);

/* `path` is as the kernel or perf gives it. `build_id` may be NULL. */
module_id modules_intern(struct modules *modules, const char *path, const struct build_id *build_id,
                         uint64_t inode);
/* Like modules_intern, but anonymous memory becomes the process's perf map. */
module_id modules_intern_mapped(struct modules *modules, int32_t pid, const char *path,
                                const struct build_id *build_id, uint64_t inode);
bool is_perf_map_path(const char *path);

/* Else it is an address in memory, which is all that some traces have of a frame. */
static inline bool is_file_offset(uint64_t number)
{
    return number <= UINT32_MAX;
}

/* Whether a frame in that module, which may be NULL, has such an address in place of its offset. */
static inline bool is_absolute_in_file(const char *path, uint64_t offset)
{
    return !is_file_offset(offset) && path && path[0] == '/' && !is_perf_map_path(path);
}

/* A later problem is the more precise one, and replaces the earlier. */
void module_set_problem(struct module *module, const char *format, ...) PRINTF_LIKE(2, 3);
/* One warning for each module that was needed and could not be had or checked. */
void modules_report_problems(const struct modules *modules, struct warnings *warnings);
