/* Which of a distribution's packages has the debug symbols of a file. */
#pragma once

#include "elf/module.h"

/* Its name from dpkg's lists, or a description if the file's note says that it is from an RPM. NULL
 * if neither tells, or if the module is not loaded. The caller frees it. */
char *module_debug_package(const struct module *module);
