/* The top of the first screen: three lines, and the account. */
#pragma once

#include "report/words/account_words.h"

#include <stdio.h>

/* `top` is the number of rows, or 0 for a few. Returns how many lines it wrote. */
size_t write_conclusion(FILE *out, const struct subject *subject, size_t top);
