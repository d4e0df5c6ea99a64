/* Judges the rows of an account, and makes them add up. */
#pragma once

#include "account/account.h"

/* With `has_suppressions`, only a trace can say that a row piles up. */
void account_close(struct account *account, bool has_suppressions);

/* Whether the scans show blocks being lost. */
bool change_shows_losses(const struct scan_change *change);
/* Whether its rate is more than noise. */
bool row_moves(const struct account *account, const struct account_row *row);
