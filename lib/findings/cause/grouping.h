/* Makes one finding of the sites that grow, or hold, for one cause. */
#pragma once

#include "findings/cause/code.h"
#include "findings/findings.h"

/* After the members have their verdicts and rates, and the sites their order. Fills `list`. */
void group_sites(struct findings *findings, const struct ledger *ledger, struct code_index *code);
