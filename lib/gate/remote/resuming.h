/* Where a held process's threads will go on: where each is now, and where each signal handler that
 * it is inside will return to. Code must not be replaced under any of those places. */
#pragma once

#include "gate/remote/held.h"

typedef ARRAY(uint64_t) address_array;

address_array list_resuming_places(const struct held *held);
/* `end` is not in the range. */
bool resumes_within(const address_array *places, uint64_t start, uint64_t end);
