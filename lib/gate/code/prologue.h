#pragma once

#include "plan/binary.h"

/* Where a debugger breaks for the function at this address, if the file's own line table marks the
 * end of its prologue, as clang's does; else 0. */
uint64_t find_prologue_end(const struct binary *binary, uint64_t function);
