/* Turns the frame lines of `perf script` text into frames, as the unwinder does with addresses. */
#pragma once

#include "base/span.h"
#include "unwind/unwinder.h"

/* `caller` is the sample's return address, or 0. Sets `*lacks_offsets` if a frame has a module, but
 * neither a name nor an offset in it. */
const struct walk *walk_text(struct unwinder *unwinder, struct span text, uint64_t caller,
                             bool *lacks_offsets);
