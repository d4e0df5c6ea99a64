/* Holds the trace against the scans that a hunt takes before and after it. A trace sees only the
 * new blocks of a cache, but two scans see whether the cache as a whole has grown. */
#pragma once

#include "findings/findings.h"

/* After the holders are known and the account is open: notes the signs that the scans give. */
void judge_between_scans(struct findings *findings);
