#pragma once

#include "base/error.h"

/* Copies an open ELF file into perf's build-id cache, unless it is there or has no build id. That
 * is where its names are found once `path` has changed or its container is gone. */
struct error *cache_by_build_id(int descriptor, const char *path) MUST_CHECK;
