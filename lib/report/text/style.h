/* How much a text report may ask of whatever shows it. */
#pragma once

#include "findings/verdict/verdict.h"

#include <stdio.h>

/* Escape sequences, or empty strings where there is to be no colour. */
struct style {
    const char *strong, *faint, *alarm, *good, *plain;
    const char *of_verdict[VERDICT_COUNT];
    const char *const *bars; /* SPARK_LEVELS of them, from nothing to full */
};

enum {
    SPARK_LEVELS = 8
};

/* Colour on a terminal unless NO_COLOR is set, and plain ASCII unless the locale is UTF-8. */
struct style style_for(FILE *out);
