#pragma once

#include "scan/heap/common/walker.h"

extern const struct walker jemalloc_walker;
