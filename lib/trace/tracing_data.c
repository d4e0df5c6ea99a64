/* The tracing data section: copies of tracefs files, of which only the event formats matter. */
#include "base/span.h"
#include "trace/perf_metadata.h"

#include <event-parse.h>

static struct cursor take_file(struct cursor *data)
{
    return cursor_slice(data, cursor_u64(data));
}

/* The print format goes unused and is the part that libtraceevent most often rejects, so it is
 * replaced. A text without one was cut short, and would parse with fields missing. */
static struct error *parse_format(struct cursor file, const char *group, struct tep_handle *formats)
{
    struct span text = {(const char *)file.at, (const char *)file.end};
    text.end = span_find(text, "\nprint fmt:");
    if (!text.end)
        return error_new("an event format of group %s is cut short", group);

    AUTO_FREE char *trimmed = must_format("%.*s\nprint fmt: \"\"\n", SPAN_ARGUMENTS(text));
    if (tep_parse_event(formats, trimmed, strlen(trimmed), group) != 0)
        return error_new("an event format of group %s cannot be parsed", group);
    return NULL;
}

static struct error *parse_groups(struct cursor *data, struct tep_handle *formats)
{
    for (uint32_t groups = cursor_u32(data); groups > 0 && !data->overrun; groups--) {
        const char *group = cursor_string(data);
        for (uint32_t events = cursor_u32(data); events > 0 && !data->overrun; events--) {
            if (tep_get_events_count(formats) >= TRACE_MAX_EVENT_TYPES)
                return error_new("it holds more than %d event formats", TRACE_MAX_EVENT_TYPES);
            TRY(parse_format(take_file(data), group, formats));
        }
    }
    return data->overrun ? error_new("its event formats are cut short") : NULL;
}

struct error *tracing_data_parse(struct cursor data, struct tep_handle *formats)
{
    const void *magic = cursor_take(&data, strlen(TRACING_DATA_MAGIC), 1);
    if (!magic || memcmp(magic, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) != 0)
        return error_new("its event formats are damaged");

    cursor_string(&data); /* version */
    cursor_u8(&data);     /* byte order, the same as the file's */
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(formats, cursor_u8(&data));
    cursor_u32(&data); /* page size */
    for (int i = 0; i < 2; i++) {
        cursor_string(&data); /* "header_page", "header_event" */
        take_file(&data);
    }
    for (uint32_t ftrace_events = cursor_u32(&data); ftrace_events > 0 && !data.overrun;
         ftrace_events--)
        TRY(parse_format(take_file(&data), "ftrace", formats));
    return parse_groups(&data, formats);
}
