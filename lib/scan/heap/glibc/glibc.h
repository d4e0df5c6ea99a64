/* Lists the blocks of glibc's malloc, without symbols. docs/internals/scanning.md has the method.
 */
#pragma once

#include "scan/heap/common/walker.h"

extern const struct walker glibc_walker;
