/* Names a C++ class by the address that its objects start with. By the Itanium ABI:
 *
 *     object:  [vptr] ...
 *                |
 *     vtable:  [0] [type_info] [first virtual function] ...       vptr leads to the function
 *                      |
 *     type_info:     [its own vptr] [name] -> "7Session"
 *
 * None of that needs symbols. Without RTTI, the vtable's own symbol serves. */
#pragma once

#include "scan/names/mapped.h"

/* Shortened; NULL if the address is no vtable's. The name is read from a file, never from the
 * process's memory. The caller frees it. */
char *class_of_vtable(const struct mapped_files *files, uint64_t address);
