/* Where a module's file and its debug information may be found. Every candidate is checked. */
#pragma once

#include "elf/module.h"

struct found_file {
    char *path; /* NULL if there is none */
    int descriptor;
};

/* Under --symfs, at the recorded path, in perf's build-id cache, then from debuginfod. */
struct found_file search_module_file(const struct module *module);

/* After loading: sets the module's `is_forbidden`, and its problem if there is one. */
void search_explain(struct module *module);

/* These two fill the loaded module's member of that name, or may set its problem. */

/* By build id, by the debug link, then from debuginfod. */
void search_debug_file(struct module *module);
/* The file that dwz made, if the DWARF in `elf` refers to one. False if that cannot be had. */
bool search_shared_debug_file(struct module *module, Elf *elf);

/* Begins to read the first such file that is installed, for the module that will want it. */
void expect_debug_file(struct modules *modules, const struct build_id *build_id);

/* perf's build-id cache: $PERF_BUILDID_DIR, or else ~/.debug. NULL if there is no home. */
char *build_id_cache_folder(void);
/* ".build-id/ab/cdef..." */
char *build_id_relative_path(const struct build_id *id);
