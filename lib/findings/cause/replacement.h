/* Tells growth from replacement. A cache that was full before the trace began seems to grow, since
 * the entries that it evicts were never seen. Their frees were, though, and each can account for
 * one new block of the same process. */
#pragma once

#include "findings/judging.h"

/* After the pools. What mostly replaces older blocks becomes undecided, and a leak that partly does
 * keeps only its net rate. */
void weigh_older_frees(struct findings *findings, const struct ledger *ledger);
