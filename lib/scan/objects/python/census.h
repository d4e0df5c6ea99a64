/* Gives a note to every block that is an object, or a part of one. */
#pragma once

#include "scan/objects/python/heap.h"

/* It also lists the heap's modules, and its `long_lived`. */
void take_census(struct python_heap *heap);
