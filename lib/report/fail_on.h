/* --fail-on: whether a report should fail a build. */
#pragma once

#include "base/error.h"
#include "report/words/account_words.h"

struct fail_on {
    bool leak, loss, unreachable;
};

/* Adds the conditions of a list such as "leak,loss". */
struct error *fail_on_parse(struct fail_on *conditions, const char *list) MUST_CHECK;
/* Whether a condition holds. It tells `say` which, and of any that cannot be seen here. It fails
 * for want of the scan that a condition needs, since a build must not pass for that. */
struct error *fail_on_check(struct fail_on conditions, const struct subject *subject,
                            void (*say)(const char *format, ...) PRINTF_LIKE(1, 2), bool *fails)
    MUST_CHECK;
