/* Reads back what scan_json.h wrote, as far as a comparison needs it. The JSON is untrusted. */
#pragma once

#include "scan/result/result.h"

#include <jansson.h>

/* `result` needs scan_result_deinit even if this fails. Its tables may have been cut by --top, and
 * it has an empty group for each step of a path. */
struct error *read_saved_scan(const json_t *scan, struct scan_result *result) MUST_CHECK;
