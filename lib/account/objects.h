/* Which of a runtime's objects best say what a row is. */
#pragma once

#include "account/account.h"

/* A step of the row's path: the first whose objects are many and become more, and rather the
 * program's own than a container. NULL if there is none. */
const struct scan_step *leading_objects(const struct scan_change *change,
                                        const struct account_row *row);
