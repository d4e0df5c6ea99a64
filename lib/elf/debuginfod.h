/* Files by build id from the servers in DEBUGINFOD_URLS. Without that variable nothing is loaded
 * and nobody is asked. A server that stays silent is given up on, for the rest of the run. */
#pragma once

#include "base/build_id.h"
#include "base/compiler.h"

enum served_file {
    SERVED_BINARY,
    SERVED_DEBUG_FILE
};

/* Returns a descriptor or -1, and leaves checking the file to the caller. `module` is for messages.
 */
int debuginfod_fetch(enum served_file kind, const struct build_id *id, const char *module);

/* A wait must be explained while it lasts, so these messages cannot go on a list of warnings. */
typedef void debuginfod_reporter(const char *format, ...) PRINTF_LIKE(1, 2);
void debuginfod_report_to(debuginfod_reporter *reporter);
