/* Has a process fork, and keeps the child for as long as it is read and does no harm. */
#pragma once

#include "process/image/snapshot.h"

extern const struct forker thread_forker;
