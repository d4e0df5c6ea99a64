/* Memory that a program keeps all its life and frees as it exits, which no table shows. */
#pragma once

#include "findings/findings.h"

/* What was released as the target exited and had been held until then; else 0. */
uint64_t freed_at_the_end(const struct findings *findings);
