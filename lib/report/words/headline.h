/* The top of the first screen: whether to trust the trace, and what is growing. */
#pragma once

#include "findings/findings.h"

/* Printable text without markup or line breaks. */
struct headline {
    char *trust;  /* "jq (4711)  10.0 s  48,120 events, none lost, 100% of stacks complete" */
    char *answer; /* "Leaking 7.4 KiB/s from 2 sites: 76 B a cycle. ..." or "Nothing grows. ..." */
    bool is_calm; /* the answer is that nothing grows */
    ARRAY(char *) notes; /* hints and caveats, each in whole sentences */
};

void headline_init(struct headline *headline, const struct findings *findings);
void headline_deinit(struct headline *headline);
