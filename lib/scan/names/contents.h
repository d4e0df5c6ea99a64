/* A sample of a block's own bytes. */
#pragma once

#include "base/memory.h"

enum {
    SAMPLE_WINDOW = 8192 /* no more of a block is looked at */
};

/* A few dozen characters of plain ASCII: the block's longest text with C's escapes, or else its
 * first words, as "<0x1 0x7f3a5c001000>". The caller frees it. */
char *sample_of_contents(const unsigned char *bytes, uint64_t size) NEVER_NULL;
