#pragma once

#include "findings/findings.h"

#include <jansson.h>

/* Sets "sites", as many of the first `max_sites` as fit, and the "frames" that their stacks index.
 * Returns how many that is. */
size_t page_add_sites(json_t *data, const struct findings *findings, size_t max_sites);
