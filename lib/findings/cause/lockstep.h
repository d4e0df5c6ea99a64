/* Whether two sets of blocks were allocated by the same runs of an operation, going by when. */
#pragma once

#include "base/array.h"
#include "base/units.h"

struct births {
    ARRAY(nanoseconds) times; /* in order */
    nanoseconds since;        /* earlier ones are left out, where there are very many */
};

/* `rarer` has no more blocks than `other`. */
bool are_in_lockstep(const struct births *rarer, const struct births *other);
