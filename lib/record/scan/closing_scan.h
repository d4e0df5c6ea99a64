/* The scan at the end of a recording: tests the traced blocks against the images, and composes what
 * the trace keeps. A scan that cannot be done costs the recording nothing but a warning, and the
 * trace keeps the reason too. */
#pragma once

#include "record/scan/images.h"
#include "record/scan/outcome.h"
#include "record/scan/traced_blocks.h"

struct closing_scan {
    int32_t target;
    const char *allocator; /* of the traced blocks */
    bool wants_contents;
    struct closing_images images;
    struct traced_blocks blocks;
};

/* `scan` must not move, and needs closing_scan_deinit only if this succeeds. */
struct error *closing_scan_start(struct closing_scan *scan, int32_t target, const char *allocator,
                                 struct snapshot_options snapshot, bool wants_contents) MUST_CHECK;
/* Once the images are taken and `blocks` has been fed all of the trace's `samples`. It appends the
 * encoded scans to `bytes`. */
struct scan_outcome closing_scan_finish(struct closing_scan *scan, uint64_t samples,
                                        byte_array *bytes, struct warnings *warnings);
void closing_scan_deinit(struct closing_scan *scan);
