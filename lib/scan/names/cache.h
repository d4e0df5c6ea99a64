/* The symbols and DWARF that have been read. They serve any number of images, one at a time: a
 * service's processes have the same files. mapped.h has what is inside. */
#pragma once

#include "base/memory.h"

struct name_cache;

/* `symfs` may be NULL. */
struct name_cache *name_cache_create(const char *symfs) NEVER_NULL;
/* It may be NULL. */
void name_cache_destroy(struct name_cache **place);
