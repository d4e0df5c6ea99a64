/* A suppression file, read and then matched against a backtrace. */
#include "fuzz.h"

#include "findings/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct location frames[] = {
        {.function = "operator new", .symbol = "_Znwm", .module = "/lib/libstdc++.so.6"},
        {.function = "font::open", .symbol = "_ZN4font4openEv", .file = "src/font.cc", .line = 88},
        {.module = "/usr/bin/editor"},
        {0},
        {.function = "main", .symbol = "main", .module = "/usr/bin/editor"},
    };
    struct suppressions suppressions = {0};
    error_free(suppressions_read(&suppressions, fuzz_file(data, size)));
    for (size_t first = 0; first <= COUNT_OF(frames); first++) {
        location_array locations = {.items = frames + first, .count = COUNT_OF(frames) - first};
        const struct suppression *rule =
            suppressions_match(&suppressions, &locations, first % FATE_COUNT);
        if (rule && (!rule->name || rule->line == 0))
            abort();
    }
    suppressions_deinit(&suppressions);
    return 0;
}
