/* Finds every class: those in the modules' data, and those in blocks of the heap. */
#pragma once

#include "scan/objects/python/heap.h"

/* Gives each its shape. Returns NULL, or what is wrong for the caller to free. */
char *find_classes(struct python_heap *heap);

/* For a shape that differs from another in a few names. */
struct object_shape copy_shape(const struct python_heap *heap, uint32_t shape);
/* A name for the word at that offset of a block. It passes over one that is too far in. */
void name_member(struct object_shape *shape, uint64_t offset, const char *name);
/* The names in a dict's keys, for values that begin at that offset and are so far apart. */
void name_members_by_keys(struct python_heap *heap, struct object_shape *shape, uint64_t keys,
                          uint64_t offset, uint64_t stride);
