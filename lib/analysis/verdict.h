/* Tells a leak from memory that is merely held. docs/verdicts.md explains the rules. */
#pragma once

#include "base/units.h"

enum verdict {
    VERDICT_UNDECIDED,
    VERDICT_LEAK,
    VERDICT_BOUNDED,
    VERDICT_ONE_OFF,
    VERDICT_COUNT,
};

/* "undecided", "leak", "bounded" or "one-off". */
const char *verdict_name(enum verdict verdict);
