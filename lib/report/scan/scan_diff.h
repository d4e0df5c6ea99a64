/* What `diff` prints of two scans: what each holder, loss and group gained. It gives no verdict,
 * since the two may be of different runs. */
#pragma once

#include "scan/result/result.h"

#include <stdio.h>

void write_scan_diff_text(FILE *out, const struct scan_result *before,
                          const struct scan_result *after);
void write_scan_diff_json(FILE *out, const struct scan_result *before,
                          const struct scan_result *after);
