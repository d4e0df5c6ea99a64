#include "report/html/page_json.h"

#include "base/text.h"

#include <math.h>

#define ESCAPED_BRACKET "\\u003c"

json_t *page_text(const char *text, size_t limit)
{
    if (!text)
        return json_null();
    AUTO_FREE char *printable = text_printable(text);
    if (strlen(printable) <= limit)
        return json_string(printable);
    while ((printable[limit] & 0xc0) == 0x80) /* inside a character */
        limit--;
    return json_sprintf("%.*s…", (int)limit, printable);
}

json_t *page_history(const struct history *history, bool of_blocks)
{
    json_t *times = json_array();
    json_t *values = json_array();
    ARRAY_FOR_EACH(point, &history->points) {
        json_array_append_new(times, value_of_count(to_microseconds(point->time)));
        json_array_append_new(values,
                              value_of_count(of_blocks ? point->held.blocks : point->held.bytes));
    }
    return OBJECT({"width", json_real(ldexp(0.001, (int)history->width_bits))}, {"times", times},
                  {"values", values});
}

static char *encode(const json_t *value)
{
    return must_exist(json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12)));
}

void page_json_write(FILE *out, const json_t *value)
{
    AUTO_FREE char *text = encode(value);
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            fputs(ESCAPED_BRACKET, out);
        else
            fputc(*at, out);
    }
}

size_t page_json_size(const json_t *value)
{
    AUTO_FREE char *text = encode(value);
    size_t size = 0;
    for (const char *at = text; *at; at++)
        size += *at == '<' ? strlen(ESCAPED_BRACKET) : 1;
    return size;
}
