/* What can be told of an allocator's function from its names and its code. */
#pragma once

#include "plan/plan.h"

/* Whether any symbol at its address matches. The list ends with NULL. */
bool has_name(const struct gated_function *function, const char *const *patterns);

/* Whether it leads straight to an acquiring function of the plan, or back to its own entry. */
bool enters_a_gate(const struct plan *plan, const struct gated_function *function);

/* malloc can stand in for an allocator's own operator new. But a program that is linked with one
 * may have another, which does who knows what. */
bool is_allocators_own(const struct gated_function *function);
/* Such another needs no gate, if all its blocks come from functions that have one. */
bool allocates_through_gates(const struct plan *plan, const struct gated_function *function);
