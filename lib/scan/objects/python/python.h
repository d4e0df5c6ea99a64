#pragma once

#include "scan/objects/runtime.h"

extern const struct runtime python_runtime;
