/* Picks out the findings that are not shown to leak, but must not pass as "not growing". */
#pragma once

#include "findings/findings.h"

/* Sets `is_suspect`. A large episode that may well come again becomes undecided. */
void find_suspects(struct findings *findings);
