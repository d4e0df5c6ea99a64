/* A user's probe-set file. */
#include "fuzz.h"

#include "probeset/probe_set.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct probe_set set = {0};
    struct error *error = probe_set_parse(&set, (const char *)data, size);
    ARRAY_FOR_EACH(function, &set.functions)
        if (!error && (!function->name || function->symbols.count == 0 ||
                       function->role == ROLE_NONE || function->role >= ROLE_COUNT))
            abort();
    error_free(error);
    probe_set_deinit(&set);
    return 0;
}
