/* Puts the code of sampled processes back as it was.
 *
 * A child inherits its parent's patches, and after a recorder's death nobody knows of it. So the
 * processes are found by their mappings, and each gate's manifest says what to put back. */
#pragma once

#include "gate/file.h"

/* Of every process that has one of these files, which the caller has locked. */
void remove_gates(const int *files, size_t count, struct warnings *warnings);

/* What killed recordings of this owner left in any process. Returns how many it has restored. */
size_t sweep_gates(const char *owner, struct warnings *warnings);

/* What any killed recording left in this process. Fails if one that lives is sampling it. */
struct error *clear_gates_of(int32_t pid) MUST_CHECK;
