/* `perf script` text and the wrappers around a trace, from the bytes to the report. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_analyze(data, size);
    return 0;
}
