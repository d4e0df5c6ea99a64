/* Finds things, and room for things, in a process's addresses. */
#pragma once

#include "plan/target.h"

/* What the process adds to the file's addresses; false if it has not mapped the code there. */
bool find_bias(int32_t tid, const struct proc_maps *maps, const struct binary *binary,
               uint64_t code, uint64_t *bias);

/* Free addresses near `code`, out of the way of a heap or a stack that grows; or 0. */
uint64_t find_room_near(const struct proc_maps *maps, uint64_t code, size_t size);

/* How many bytes at the end of an executable mapping are no part of what was mapped. `memory` is
 * the process's. */
size_t count_spare_bytes(int32_t tid, int memory, const struct proc_mapping *mapping);
