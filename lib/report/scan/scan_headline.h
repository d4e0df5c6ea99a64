/* The sentences that open a scan's summary. All are printable. */
#pragma once

#include "scan/result/result.h"

struct scan_headline {
    char *memory; /* the process, and where its resident memory is */
    char *answer; /* what is lost, and what holds most */
    ARRAY(char *) notes;
};

void scan_headline_init(struct scan_headline *headline, const struct scan_result *result);
void scan_headline_deinit(struct scan_headline *headline);

/* "Over 30.0 s: +160.4 KiB/s in use (...), ...", for a result with an interval. */
char *describe_scan_growth(const struct scan_result *result) NEVER_NULL;
