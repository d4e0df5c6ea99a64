/* The headline's second line: what grows. */
#pragma once

#include "findings/findings.h"

char *describe_answer(const struct findings *findings);

/* Whether the answer is "Nothing grows". */
bool nothing_grows(const struct findings *findings);

/* Which other resources of the trace leak; NULL if none does, or if the summary shows them all. */
char *describe_other_leaks(const struct findings *findings);
