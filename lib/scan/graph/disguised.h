/* The poorest evidence, looked for only while some block is still unseen: pointers that are not
 * aligned, as in packed structures; pointers that are shifted left to make room for a tag; and
 * saved stack pointers, which show that frames below a thread's own are only suspended. */
#pragma once

#include "scan/graph/search.h"

void follow_disguised_pointers(struct search *search);
