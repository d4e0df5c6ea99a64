/* Makes and takes back the patches of a gate in one process. Any of them is safe without the
 * others, so it does not matter if we die in between. */
#pragma once

#include "gate/code/image.h"
#include "gate/remote/held.h"

/* Fails unless the functions begin as they do in their file. `memory` is the process's. */
struct error *check_untouched(int memory, const struct blueprint *blueprint, uint64_t bias)
    MUST_CHECK;

struct patch_count {
    size_t made;     /* whatever their first byte is now */
    size_t bypassed; /* of those: a breakpoint has taken that byte */
};

struct patch_count count_patches(int memory, const struct manifest *manifest);

struct error *make_patches(const struct held *held, const struct manifest *manifest) MUST_CHECK;
/* Leaves alone whatever is no longer ours. */
struct error *take_back_patches(const struct held *held, const struct manifest *manifest)
    MUST_CHECK;
