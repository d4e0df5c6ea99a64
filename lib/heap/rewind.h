/* Takes a ledger back to its peak after a single pass, so that a pipe will do.
 *
 * Each new peak is a checkpoint. From then on the first change to each site and count, and each
 * release of a block that was live at the peak, saves what it overwrites. The log is therefore
 * never larger than the ledger was at its peak. */
#pragma once

#include "heap/accounts.h"

struct rewind *rewind_create(void) NEVER_NULL;
void rewind_destroy(struct rewind *rewind);

/* The ledger calls these, if it has a log, before it makes the change. */
void rewind_checkpoint(struct ledger *ledger);
void rewind_save_site(struct ledger *ledger, stack_id site);
void rewind_save_count(struct ledger *ledger, struct tally *tally, uint32_t id);
/* `tail` is the address of what is left of a range above a hole in it, or 0. */
void rewind_save_block(struct ledger *ledger, struct heap *heap, const struct block *block,
                       uint64_t tail);

/* After ledger_finish. The ledger can then be read, but takes no more events. */
void rewind_to_peak(struct ledger *ledger);
