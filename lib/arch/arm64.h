#pragma once

#include "arch/table.h"

extern const struct arch arch_arm64;
