/* Where a module's file and its debug information may be found. Every candidate is checked. */
#pragma once

#include "elf/module.h"

/* Under --symfs, at the recorded path, in perf's build-id cache, then from debuginfod. */
struct found_file search_module_file(const struct module *module);

/* These two are for a loaded module, and set `problem` if the user should hear of a failure. */

/* By build id, by the debug link, then from debuginfod. */
struct found_file search_debug_file(const struct module *module, char **problem);
/* The file that dwz made, if the DWARF refers to one. That is in `debug_file`, or if it is NULL, in
 * the module itself. */
struct found_file search_shared_debug_file(const struct module *module, Elf *debug_file,
                                           char **problem);

/* Whether this user is denied the place where the module's file should be. */
bool search_is_forbidden(const struct module *module);

/* After opening: what the user should know about the outcome, or NULL. */
char *search_explain(const struct module *module);

/* perf's build-id cache: $PERF_BUILDID_DIR, or else ~/.debug. NULL if there is no home. */
char *build_id_cache_folder(void);
/* ".build-id/ab/cdef..." */
char *build_id_relative_path(const struct build_id *id);
