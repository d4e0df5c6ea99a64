/* Ties the findings to the rows of the account: which code made what a row has gained. */
#pragma once

#include "findings/findings.h"

/* Gives each leak the rate that its rows really gain, where the trace's own is not that. Returns
 * whether any changed. */
bool take_rates_from_rows(struct findings *findings);
/* Tells the rows what the trace says of them, and adds rows for the findings that have none. */
void give_findings_to_rows(struct findings *findings);
