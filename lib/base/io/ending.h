/* How a process ended, as a status of wait(2). */
#pragma once

#include "base/memory.h"

/* Recordings hold this number. */
#define ENDING_UNKNOWN UINT32_MAX

/* "exited with status 3", "was killed by signal 9 (Killed)" or "ended". The caller frees it. */
char *describe_ending(uint32_t status) NEVER_NULL;
