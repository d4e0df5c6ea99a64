/* Files by build id from the servers in DEBUGINFOD_URLS. Without that variable nothing is loaded
 * and nobody is asked. Both return a descriptor or -1, and leave checking the file to the caller.
 */
#pragma once

#include "base/build_id.h"

int debuginfod_fetch_executable(const struct build_id *id);
int debuginfod_fetch_debug_file(const struct build_id *id);
