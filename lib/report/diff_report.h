/* What `diff` prints. */
#pragma once

#include "findings/diff/comparison.h"

#include <stdio.h>

void write_diff_text(FILE *out, const struct comparison *comparison);
void write_diff_json(FILE *out, const struct comparison *comparison);
