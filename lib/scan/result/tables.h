/* Sums an outline into a result's groups, holders and losses, and sorts them. */
#pragma once

#include "scan/owners/outline.h"

/* The outline gets the groups and kinds of its edges, and the final indexes of its owners. */
void fill_tables(struct outline *outline, const struct block_types *types,
                 struct scan_result *result);
