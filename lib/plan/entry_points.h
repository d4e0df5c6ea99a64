/* Allocators gain functions with each release. One that we have never heard of would hide its
 * blocks, or make false leaks of those that it frees. */
#pragma once

#include "plan/allocator.h"
#include "plan/plan_function.h"

/* `planned` are the functions that are traced. */
void warn_of_unknown_entry_points(const struct allocator *allocator,
                                  const struct function_plan *planned, size_t count,
                                  struct warnings *warnings);
