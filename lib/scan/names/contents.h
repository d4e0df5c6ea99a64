/* What a block's own bytes look like. */
#pragma once

#include "base/memory.h"

enum {
    /* No more of a block is looked at. */
    CONTENTS_WINDOW = 128,
    SAMPLE_WINDOW = 8192,
};

/* Whether a block of `size` bytes is mostly text, perhaps after a header. `bytes` has its window.
 */
bool looks_like_text(const unsigned char *bytes, uint64_t size);

/* A few dozen characters of plain ASCII: the block's longest text with C's escapes, or else its
 * first words, as "<0x1 0x7f3a5c001000>". The caller frees it. */
char *sample_of_contents(const unsigned char *bytes, uint64_t size) NEVER_NULL;
