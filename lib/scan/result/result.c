#include "scan/result/result.h"

void scan_result_deinit(struct scan_result *result)
{
    ARRAY_FREE(&result->groups);
    ARRAY_FREE(&result->holders);
    ARRAY_FREE(&result->losses);
    ARRAY_FREE(&result->shares);
    warnings_deinit(&result->warnings);
    string_set_deinit(&result->strings);
    *result = (struct scan_result){0};
}

const char *scan_result_keep(struct scan_result *result, const char *text)
{
    return text ? string_set_keep(&result->strings, text, strlen(text)) : NULL;
}

void scan_result_leave_out(struct scan_result *result, uint64_t bytes)
{
    bytes = MIN(bytes, result->resident.other);
    result->resident.other -= bytes;
    result->resident.total -= bytes;
}
