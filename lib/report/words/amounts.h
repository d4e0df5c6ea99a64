/* Amounts of a resource as people read them: bytes if it has sizes, and else handles. */
#pragma once

#include "base/units.h"

/* "7.4 KiB", "12 handles" */
struct short_text format_amount(bool has_sizes, double amount);
/* "7.4 KiB/s"; a slow rate is given by the minute or the hour. */
struct short_text format_rate(bool has_sizes, double per_second);
