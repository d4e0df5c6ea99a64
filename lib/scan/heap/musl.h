#pragma once

#include "scan/heap/common/walker.h"

extern const struct walker musl_walker;
