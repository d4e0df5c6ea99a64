/* Pointers that are not aligned, as in a packed structure. To keep chance out, only one to the very
 * start of a block counts. */
#pragma once

#include "scan/graph/search.h"

/* Goes on with a search for held blocks until no such pointer leads to an unseen one. */
void follow_unaligned_pointers(struct search *search);
