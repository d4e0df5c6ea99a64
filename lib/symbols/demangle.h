#pragma once

#include <stdbool.h>

/* By the C++ or Rust rules. */
bool is_mangled(const char *symbol);

/* The name that a programmer knows a symbol by: C++ and Rust demangled, without parameters,
 * symbol versions or the suffixes of a compiler's clones. The caller frees it. */
char *readable_name(const char *symbol);

/* Of a C++ type as RTTI spells it. NULL if it is none. The caller frees it. */
char *readable_type_name(const char *mangled);
