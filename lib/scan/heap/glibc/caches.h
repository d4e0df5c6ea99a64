/* The free chunks that look in use: those in an arena's fast bins, and in a thread's cache. */
#pragma once

#include "scan/heap/glibc/walk.h"

/* Takes them out of the indexed table, with the caches themselves, and indexes it again. */
void remove_cached_chunks(struct walk *walk);
