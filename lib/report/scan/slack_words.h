/* What is said of memory that an allocator keeps. The caller frees the texts. */
#pragma once

#include "report/words/account_words.h"

/* Whether the latest scan explains that memory, and it is the cause or a large part of the whole.
 */
bool slack_is_notable(const struct subject *subject);
/* ", in 15 arenas", ", in slabs for blocks of 1,024 B", or "" */
char *describe_slack_places(const struct scan_result *result) NEVER_NULL;
/* "malloc_trim(0) would return 236 MiB, among 960 blocks from log_result(), held by `results`."
 * NULL if no cure would return much. */
char *advise_on_slack(const struct subject *subject, size_t width);
/* A few lines on its parts, its pins and its cures. Returns how many. */
size_t write_slack(FILE *out, const struct subject *subject);
