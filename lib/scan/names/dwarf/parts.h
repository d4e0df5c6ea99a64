/* Tells a struct that is one container, whose pointers belong together, from one that has several
 * parts, each of which may grow for a reason of its own. */
#pragma once

#include "scan/names/dwarf/members.h"

/* Whether it has two or more containers or other structs, in it or behind pointers. A node of a
 * list or a tree has not, and neither has a class of the standard library. */
bool shape_has_parts(struct shape *shape);

/* The members that lead from a value to the pointer at that offset, as ".a.b" or "". NULL if that
 * is one of an array's, or none. The caller frees it. */
char *path_to_pointer(struct shape *shape, uint64_t offset);
