/* What the scan at the end of a recording found. Each gives printable text, which the caller frees,
 * or NULL if there is nothing to say. */
#pragma once

#include "report/words/account_words.h"

/* "lost: nothing points to 9,998 of its 10,000 blocks", "held by `audit_log`", ... */
char *describe_reach(const struct findings *findings, const struct finding *finding);

/* 0 unless so much is lost that the opening must say so. */
uint64_t bytes_worth_calling_lost(const struct subject *subject);

char *note_unmatched_loss(const struct findings *findings);
char *note_scan(const struct findings *findings);
char *note_failed_scans(const struct findings *findings);
