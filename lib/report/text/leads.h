/* The few lines that a hunt shows while it runs. */
#pragma once

#include "findings/findings.h"

/* One line for each of the first findings that may be growing. The caller frees them. */
char *describe_leads(const struct findings *findings, size_t most) NEVER_NULL;
