/* Where a module's file and its debug information may be found. Each search returns a descriptor
 * and the path it came from, or -1. */
#pragma once

#include "elf/module.h"

/* Under --symfs, at the recorded path, then in perf's build-id cache. */
int search_module_file(const struct module *module, char **found);
/* By build id, then by the debug link (which may be NULL) beside `file_name`. */
int search_debug_file(const struct module *module, const char *file_name, const char *link,
                      uint32_t crc, char **found);
/* The supplementary file that dwz makes. */
int search_shared_debug_file(const struct module *module, const char *link, char **found);

/* After opening: what the user should know about the outcome, or NULL. */
char *search_explain(const struct module *module);

/* perf's build-id cache: $PERF_BUILDID_DIR, or else ~/.debug. NULL if there is no home. */
char *build_id_cache_folder(void);
/* ".build-id/ab/cdef..." */
char *build_id_relative_path(const struct build_id *id);
