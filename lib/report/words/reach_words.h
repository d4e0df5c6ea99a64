/* What the scan at the end of a recording found. Each gives printable text, which the caller frees,
 * or NULL if there is nothing to say. */
#pragma once

#include "findings/findings.h"

/* "lost: nothing points to 9,998 of its 10,000 blocks", "held by `audit_log`", ... */
char *describe_reach(const struct findings *findings, const struct finding *finding);

/* Whether so much is lost that the answer must say so. */
bool loss_is_news(const struct findings *findings);

/* Notes for the headline. */
char *note_unmatched_loss(const struct findings *findings);
char *note_scan(const struct findings *findings);
char *note_fragmentation(const struct findings *findings); /* if that is why RSS grew */
char *note_failed_scans(const struct findings *findings);
