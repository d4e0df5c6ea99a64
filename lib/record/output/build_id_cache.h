/* Copies of the target's files in perf's build-id cache. That is where their names are found once
 * a file has changed or its container is gone. */
#pragma once

#include "elf/module.h"
#include "stacks/stacks.h"

/* Does nothing if the open ELF file is there already, or has no build id. */
struct error *cache_by_build_id(int descriptor, const char *path) MUST_CHECK;
/* All that appear in a stack. The first failure ends it, with a warning. */
void cache_modules_of_stacks(const struct stacks *stacks, const struct modules *modules,
                             struct warnings *warnings);
