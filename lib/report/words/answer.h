/* The headline's second line: what grows. */
#pragma once

#include "findings/findings.h"

char *describe_answer(const struct findings *findings);

/* Whether it grows, or may, without being called a leak. */
bool may_be_leak(const struct finding *finding);
/* Whether the answer is "Nothing grows". */
bool nothing_grows(const struct findings *findings);

/* Which other resources of the trace leak; NULL if none does, or if the summary shows them all. */
char *describe_other_leaks(const struct findings *findings);
