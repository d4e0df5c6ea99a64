/* What a block's own bytes look like. */
#pragma once

#include "base/memory.h"

enum {
    CONTENTS_WINDOW = 128 /* no more of a block is looked at */
};

/* Whether a block of `size` bytes is mostly text, perhaps after a header. `bytes` has its window.
 */
bool looks_like_text(const unsigned char *bytes, uint64_t size);

/* A few dozen characters of plain ASCII, with C's escapes: the block's longest text, or else its
 * first bytes. The caller frees it. */
char *sample_of_contents(const unsigned char *bytes, uint64_t size) NEVER_NULL;
