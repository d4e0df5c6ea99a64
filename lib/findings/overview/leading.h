/* What keeps the stacks of the first few leaks and suspects from showing the culprit. */
#pragma once

#include "findings/findings.h"

/* Fills their part of the overview. */
void inspect_leading_findings(struct findings *findings);
