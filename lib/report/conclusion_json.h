#pragma once

#include "report/words/account_words.h"

#include <stdio.h>

/* The members `answer`, `conclusion` and `account`, which every JSON report has. */
void write_conclusion_json(FILE *out, const struct subject *subject);
