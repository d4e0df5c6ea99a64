/* perf.data, from its bytes to the report. */
#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= 4 && memcmp(data, "PERF", 4) == 0)
        fuzz_analyze(data, size);
    return 0;
}
