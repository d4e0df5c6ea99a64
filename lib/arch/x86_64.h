#pragma once

#include "arch/table.h"

extern const struct arch arch_x86_64;
