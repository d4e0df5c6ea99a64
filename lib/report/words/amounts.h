/* Amounts of a resource as people read them: bytes if it has sizes, and else handles. */
#pragma once

#include "findings/summary.h"

/* "7.4 KiB", "12 handles" */
struct short_text format_amount(const struct resource_kind *resource, double amount);
/* "7.4 KiB/s"; a slow rate is given by the minute or the hour. */
struct short_text format_rate(const struct resource_kind *resource, double per_second);
/* "in 2 findings (9 sites)", or "from 2 sites" where the two are equal. The caller frees it. */
char *count_findings(const char *before_sites, size_t finding_count, size_t site_count);
