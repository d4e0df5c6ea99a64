#include "stacks/source_lines.h"

#include "base/text.h"

#include <inttypes.h>

#define PREFIX "[python] "

char *name_source_line(const char *function, const char *file, uint32_t line)
{
    AUTO_FREE char *name = must_format(PREFIX "%" PRIu32 ":%.*s:%s", line,
                                       (int)strcspn(function, ":"), function, file);
    return text_printable(name);
}

bool parse_source_line(const char *path, struct source_line *line)
{
    struct span rest = span_of(path);
    uint64_t number;
    if (!span_drop_prefix(&rest, PREFIX) || !span_take_decimal(&rest, &number) ||
        !span_drop_prefix(&rest, ":"))
        return false;
    line->function = span_take_until(&rest, ':');
    line->file = rest;
    line->line = (uint32_t)number;
    return true;
}
