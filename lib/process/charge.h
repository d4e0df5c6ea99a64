/* The memory that the kernel charges processes with, resident or swapped.
 *
 * The kernel gives each process the whole of a shared page, and also its share of it. What several
 * have together is at least the largest whole, and at least the sum of the shares. The first is
 * exact for one process, and the second for pages that they share only with each other. */
#pragma once

#include "base/compiler.h"

enum memory_class {
    MEMORY_ANONYMOUS,
    MEMORY_SHARED,
    MEMORY_FILES,
    MEMORY_CLASSES
};

/* Of one process or several. All zeros is of none. */
struct charge {
    uint64_t whole[MEMORY_CLASSES], share[MEMORY_CLASSES];
};

/* What perf-leak has put into a process. */
struct own_memory {
    uint64_t anonymous, shared;
};

void charge_add(struct charge *sum, const struct charge *more);
void charge_leave_out(struct charge *charge, struct own_memory own);
/* With each page counted once. */
uint64_t charge_in(const struct charge *charge, enum memory_class sort);
uint64_t charge_total(const struct charge *charge);

/* All zeros if it is gone. The shares take a walk over its pages, and so only where it
 * `has_company`.
 */
struct charge read_charge(int32_t pid, bool has_company);
