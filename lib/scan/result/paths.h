/* Follows the outline from each holder and loss to where most of its bytes are. */
#pragma once

#include "scan/owners/outline.h"

/* The edges must have their groups. */
void add_paths(const struct outline *outline, struct scan_result *result);
