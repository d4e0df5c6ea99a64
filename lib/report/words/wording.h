#pragma once

#include "findings/findings.h"

/* Why the site has its verdict: a clause in lower case, without a full stop. The caller frees it.
 */
char *explain_verdict(const struct findings *findings, const struct site_row *row);
/* Likewise. */
char *explain_finding(const struct findings *findings, const struct finding *finding);
