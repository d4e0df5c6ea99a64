/* --fail-on: whether the findings should fail a build. */
#pragma once

#include "findings/findings.h"

struct gate {
    bool fails_on_leak, fails_on_loss, fails_on_unreachable;
};

/* Adds the conditions of a list such as "leak,loss". */
struct error *gate_parse(struct gate *gate, const char *list) MUST_CHECK;

/* A build must not pass for want of the scan that the condition needs. */
struct error *gate_check(struct gate gate, const struct findings *findings) MUST_CHECK;

/* Whether a condition holds. It tells `say` which, and of any that this trace cannot show. */
bool gate_fails(struct gate gate, const struct findings *findings,
                void (*say)(const char *format, ...) PRINTF_LIKE(1, 2));
