/* Finds each site of one run in another. */
#pragma once

#include "findings/diff/digest.h"

struct site_pair {
    const struct digest_site *before, *after; /* NULL where it holds nothing */
};

typedef ARRAY(struct site_pair) site_pair_array;

/* Each site of either run is in exactly one pair. The caller frees the array. */
site_pair_array match_sites(const struct digest *before, const struct digest *after);

/* What stays of a location from one run or build to the next. */
const char *lasting_name(const struct location *location);
