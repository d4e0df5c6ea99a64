/* The three lines that open a report: what grows and where, how much that matters, and what to do.
 * They put the conclusion into words, and decide nothing. */
#pragma once

#include "report/words/account_words.h"

/* Printable text without markup, and none is longer than that. */
struct opening {
    char *answer, *weight;
    char *next; /* without "Next: " */
};

void opening_init(struct opening *opening, const struct subject *subject);
void opening_deinit(struct opening *opening);
