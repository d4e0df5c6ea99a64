/* The values that the HTML report's data is made of, and that data's safe form inside a page. */
#pragma once

#include "heap/history.h"
#include "report/json_value.h"

/* Printable, and cut with an ellipsis after `limit` bytes. NULL gives null. */
json_t *page_text(const char *text, size_t limit);
/* {"width": of a bucket, "times": [...], "values": [bytes or blocks...]}, in microseconds. */
json_t *page_history(const struct history *history, bool of_blocks);

/* Every `<` is escaped, so no text can end the script element that holds this. */
void page_json_write(FILE *out, const json_t *value);
/* How many bytes that takes. */
size_t page_json_size(const json_t *value);

static inline uint64_t to_microseconds(nanoseconds time)
{
    return time / 1000;
}
