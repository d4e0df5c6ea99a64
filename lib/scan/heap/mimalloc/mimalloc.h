#pragma once

#include "scan/heap/common/walker.h"

extern const struct walker mimalloc_walker;
