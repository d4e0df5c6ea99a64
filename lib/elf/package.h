/* Which of a distribution's packages has the debug symbols of a file. */
#pragma once

#include "elf/module.h"

/* From dpkg's lists, or from the note that RPM builds put in the file. NULL if neither tells, or if
 * the module is not loaded. The caller frees it. */
char *module_debug_package(const struct module *module);
