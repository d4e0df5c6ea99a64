#include "trace/perf/tracing_data.h"

#include "arch/arch.h"
#include "base/span.h"
#include "trace/consumer.h"
#include "trace/perf/format.h"

#include <ctype.h>
#include <event-parse.h>
#include <limits.h>

#define MAX_FORMAT_SIZE (64 * KIB)

static struct cursor take_file(struct cursor *data)
{
    return cursor_slice(data, cursor_u64(data));
}

static bool take_identifier(struct span *text)
{
    const char *start = text->at;
    while (text->at < text->end && (isalnum((unsigned char)*text->at) || *text->at == '_'))
        text->at++;
    return text->at > start;
}

static bool take_labelled_number(struct span *text, const char *label)
{
    uint64_t number;
    return span_drop_prefix(text, label) && span_take_decimal(text, &number) && number <= INT32_MAX;
}

/* libtraceevent's tokenizer gives these a meaning of their own. */
static bool holds_special_word(struct span text)
{
    return span_find(text, "__attribute__") || span_find(text, "_PR_FMT");
}

static bool take_heading(struct span *text)
{
    return span_drop_prefix(text, "name: ") && take_identifier(text) &&
           take_labelled_number(text, "\nID: ") && span_drop_prefix(text, "\nformat:\n");
}

/* A type of one or more words and a name: no array, pointer or attribute. */
static bool is_plain_field(struct span line)
{
    if (!span_drop_prefix(&line, "\tfield:") || holds_special_word(line))
        return false;
    size_t words = 0;
    do
        words += take_identifier(&line);
    while (span_drop_prefix(&line, " "));
    return words >= 2 && take_labelled_number(&line, ";\toffset:") &&
           take_labelled_number(&line, ";\tsize:") && take_labelled_number(&line, ";\tsigned:") &&
           span_equals(line, ";");
}

/* libtraceevent trusts its input: it leaks on a malformed field, and takes a text that was cut
 * short for one with fewer fields. So it gets only what is well formed and of use, which leaves
 * out the print format too. Returns NULL if the text is not whole. */
static char *reduce_format(struct span text)
{
    const char *start = text.at;
    if (!take_heading(&text) || holds_special_word((struct span){start, text.at}))
        return NULL;
    ARRAY(char) reduced = {0};
    ARRAY_APPEND(&reduced, start, (size_t)(text.at - start));

    /* A blank line ends the common fields, and another the event's own. */
    for (int blanks = 0; blanks < 2 && !span_is_empty(text);) {
        struct span line = span_take_until(&text, '\n');
        blanks += span_is_empty(line);
        if (span_is_empty(line) || is_plain_field(line))
            ARRAY_APPEND(&reduced, line.at, (size_t)(text.at - line.at));
    }
    ARRAY_PUSH(&reduced, '\0');
    AUTO_FREE char *fields = reduced.items;
    return span_starts_with(text, "print fmt:") ? must_format("%sprint fmt: \"\"\n", fields) : NULL;
}

static struct error *parse_format(struct cursor file, const char *group, struct tep_handle *formats)
{
    if (tep_get_events_count(formats) >= TRACE_MAX_EVENT_TYPES)
        return error_new("it holds more than %d event formats", TRACE_MAX_EVENT_TYPES);
    AUTO_FREE char *text =
        cursor_left(&file) <= MAX_FORMAT_SIZE && strlen(group) <= NAME_MAX
            ? reduce_format((struct span){(const char *)file.at, (const char *)file.end})
            : NULL;
    if (!text || tep_parse_event(formats, text, strlen(text), group) != 0)
        return error_new("an event format of group %.64s is damaged or cut short", group);
    return NULL;
}

static struct error *parse_groups(struct cursor *data, struct tep_handle *formats)
{
    for (uint32_t groups = cursor_u32(data); groups > 0 && !data->overrun; groups--) {
        const char *group = cursor_string(data);
        for (uint32_t events = cursor_u32(data); events > 0 && !data->overrun; events--)
            TRY(parse_format(take_file(data), group, formats));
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
    uint32_t page_size = cursor_u32(&data);
    tep_set_page_size(formats, is_page_size(page_size) ? (int)page_size : ARCH_SMALLEST_PAGE);
    for (int i = 0; i < 2; i++) {
        cursor_string(&data); /* "header_page", "header_event" */
        take_file(&data);
    }
    for (uint32_t ftrace_events = cursor_u32(&data); ftrace_events > 0 && !data.overrun;
         ftrace_events--)
        TRY(parse_format(take_file(&data), "ftrace", formats));
    return parse_groups(&data, formats);
}
