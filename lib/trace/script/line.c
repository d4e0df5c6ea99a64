#include "trace/script/line.h"

#include "base/compiler.h"

#include <ctype.h>

static const char sideband_prefix[] = "PERF_RECORD_";

static bool parse_whole_decimal(struct span word, uint64_t *value)
{
    return span_take_decimal(&word, value) && span_is_empty(word);
}

/* "seconds.fraction:" */
static bool take_seconds(struct span *text, nanoseconds *time)
{
    static const uint64_t scale[] = {0,     100000000, 10000000, 1000000, 100000,
                                     10000, 1000,      100,      10,      1};
    uint64_t seconds;
    uint64_t fraction;
    if (!span_take_decimal(text, &seconds) || seconds > INT64_MAX / SECOND - 1 ||
        !span_drop_prefix(text, "."))
        return false;
    const char *start = text->at;
    if (!span_take_decimal(text, &fraction) || text->at - start >= (long)COUNT_OF(scale))
        return false;
    *time = seconds * SECOND + fraction * scale[text->at - start];
    return span_drop_prefix(text, ":");
}

static bool parse_seconds(struct span word, nanoseconds *time)
{
    nanoseconds parsed;
    if (!take_seconds(&word, &parsed) || !span_is_empty(word))
        return false;
    *time = parsed;
    return true;
}

static bool take_id(struct span *word, int32_t *id)
{
    uint64_t value = 0;
    bool is_unknown = span_drop_prefix(word, "-1");
    if (!is_unknown && (!span_take_decimal(word, &value) || value > INT32_MAX))
        return false;
    *id = is_unknown ? -1 : (int32_t)value;
    return true;
}

static bool parse_task(struct span word, struct script_line *line)
{
    int32_t first;
    if (!take_id(&word, &first))
        return false;
    int32_t second = first;
    bool has_pid = span_drop_prefix(&word, "/");
    if ((has_pid && !take_id(&word, &second)) || !span_is_empty(word))
        return false;
    line->has_pid = has_pid;
    line->has_tid = true;
    line->pid = has_pid ? first : 0;
    line->tid = second;
    return true;
}

static bool is_cpu(struct span word)
{
    uint64_t cpu;
    return span_drop_prefix(&word, "[") && span_drop_suffix(&word, "]") &&
           (span_equals(word, "-01") || parse_whole_decimal(word, &cpu));
}

static bool is_task_or_cpu(struct span word)
{
    return is_cpu(word) || parse_task(word, &(struct script_line){0});
}

static bool consists_of(struct span word, const char *characters)
{
    for (const char *at = word.at; at < word.end; at++)
        if (*at == '\0' || !strchr(characters, *at))
            return false;
    return !span_is_empty(word);
}

/* Steps over the `tod` and `misc` columns, if a task or a CPU stands before them. */
static void skip_rare_columns(struct span *columns, struct span *word)
{
    struct span before = *columns;
    struct span candidate = *word;
    while (!is_task_or_cpu(candidate) &&
           (consists_of(candidate, "0123456789-:.") || consists_of(candidate, "KUHGgMESp")))
        candidate = span_take_last_word(&before);
    if (is_task_or_cpu(candidate)) {
        *columns = before;
        *word = candidate;
    }
}

/* A number before the event is its period, unless it is the only one and so the tid. */
static bool is_period(struct span word, struct span before, uint64_t *period)
{
    if (!parse_whole_decimal(word, period))
        return false;
    struct span previous = span_take_last_word(&before);
    nanoseconds time;
    return parse_seconds(previous, &time) || is_cpu(previous) ||
           (*period == 1 && is_task_or_cpu(previous));
}

/* Returns whether there was any column but comm. */
static bool parse_columns(struct span columns, struct script_line *line)
{
    struct span word = span_take_last_word(&columns);
    uint64_t period;
    if (!span_ends_with(word, ":") && is_period(word, columns, &period)) {
        line->period = period;
        word = span_take_last_word(&columns);
    }
    line->has_time = parse_seconds(word, &line->time);
    line->time_column = word.at;
    if (line->has_time)
        word = span_take_last_word(&columns);
    bool has_cpu = is_cpu(word);
    if (!has_cpu) {
        skip_rare_columns(&columns, &word);
        has_cpu = is_cpu(word);
    }
    if (has_cpu)
        word = span_take_last_word(&columns);
    bool has_task = parse_task(word, line);
    line->comm = span_trim((struct span){columns.at, has_task ? columns.end : word.end});
    return line->has_time || has_cpu || has_task;
}

static bool is_event_name(struct span word)
{
    if (span_length(word) < 2 || word.end[-1] != ':')
        return false;
    for (const char *at = word.at; at < word.end; at++)
        if (isalpha((unsigned char)*at))
            return true;
    return false;
}

static bool parse_around(struct span text, struct span event, struct script_line *line)
{
    *line = (struct script_line){.event = {event.at, event.end - 1}, .rest = {event.end, text.end}};
    return parse_columns((struct span){text.at, event.at}, line);
}

/* A probe's name is followed by an address in parentheses, which is quick to find. A comm that
 * looks like that has no columns before it. */
static bool parse_probe_line(struct span text, struct script_line *line)
{
    enum {
        MAX_CANDIDATES = 4
    };
    int candidates = 0;
    for (const char *at = text.at;
         candidates < MAX_CANDIDATES && (at = memchr(at, '(', (size_t)(text.end - at))); at++) {
        struct span address = {at + 1, text.end};
        uint64_t value;
        if (at == text.at || !is_blank(at[-1]) || !span_take_hex(&address, &value) ||
            !(span_starts_with(address, ")") || span_starts_with(address, " <-")))
            continue;
        struct span event = span_take_last_word(&(struct span){text.at, at});
        if (!is_event_name(event))
            continue;
        candidates++;
        if (parse_around(text, event, line))
            break;
    }
    return candidates > 0;
}

static bool parse_other_line(struct span text, struct script_line *line)
{
    enum {
        MAX_WORDS_BEFORE_EVENT = 32
    };
    struct span rest = text;
    for (int i = 0; i < MAX_WORDS_BEFORE_EVENT && !span_is_empty(rest); i++) {
        struct span word = span_take_word(&rest);
        if (span_starts_with(word, sideband_prefix)) {
            parse_around(text, word, line);
            line->event.end = text.end;
            line->is_sideband = true;
            return true;
        }
        if (is_event_name(word) && parse_around(text, word, line))
            return true;
    }
    return false;
}

bool script_parse_line(struct span text, struct script_line *line)
{
    return parse_probe_line(text, line) || parse_other_line(text, line);
}

/* "time: group:name: (" */
static bool parse_like_before(const struct script_line_memory *memory, struct span text,
                              struct script_line *line)
{
    if (memory->length == 0 || span_length(text) < memory->length ||
        memcmp(text.at, memory->start, memory->length) != 0)
        return false;
    *line = memory->line;
    line->comm.at = text.at + memory->comm_offset;
    line->comm.end = line->comm.at + memory->comm_length;
    line->time_column = text.at += memory->length;
    if (!take_seconds(&text, &line->time) || !span_starts_with(text, " "))
        return false;

    while (span_drop_prefix(&text, " "))
        continue;
    const char *blank = memchr(text.at, ' ', span_length(text));
    if (!blank || !isalpha((unsigned char)*text.at) || blank[-1] != ':')
        return false;
    line->event = (struct span){text.at, blank - 1};
    line->rest = (struct span){blank, text.end};
    return span_starts_with(line->rest, " (");
}

bool script_parse_next_line(struct script_line_memory *memory, struct span text,
                            struct script_line *line)
{
    if (parse_like_before(memory, text, line))
        return true;
    if (!script_parse_line(text, line))
        return false;
    if (line->has_time && !line->is_sideband && line->period == 0 &&
        line->time_column - text.at <= (long)sizeof memory->start) {
        memory->length = (size_t)(line->time_column - text.at);
        memcpy(memory->start, text.at, memory->length);
        memory->comm_offset = (size_t)(line->comm.at - text.at);
        memory->comm_length = span_length(line->comm);
        memory->line = *line;
    }
    return true;
}

bool script_parse_probe(struct span rest, struct script_probe *probe)
{
    rest = span_trim(rest);
    *probe = (struct script_probe){0};
    const char *closing = memchr(rest.at, ')', span_length(rest));
    if (!closing || !span_drop_prefix(&rest, "(") || !isxdigit((unsigned char)*rest.at))
        return false;
    const char *arrow = memchr(rest.at, '<', (size_t)(closing - rest.at));
    struct span caller = {arrow, closing};
    probe->is_return = arrow != NULL;
    probe->fields = (struct span){closing + 1, rest.end};
    return !arrow || (span_drop_prefix(&caller, "<- ") && span_take_hex(&caller, &probe->caller));
}

static bool take_value(struct span *text, uint64_t *value)
{
    bool negative = span_drop_prefix(text, "-");
    if (!span_take_number(text, value) || (!span_is_empty(*text) && !is_blank(*text->at)))
        return false;
    if (negative)
        *value = -*value;
    return true;
}

bool script_next_field(struct span *fields, struct span *name, uint64_t *value)
{
    for (struct span rest = *fields;;) {
        while (!span_is_empty(rest) && is_blank(*rest.at))
            rest.at++;
        name->at = rest.at;
        while (!span_is_empty(rest) && *rest.at != '=' && !is_blank(*rest.at))
            rest.at++;
        name->end = rest.at;
        if (!span_drop_prefix(&rest, "="))
            return false;

        bool is_number = false;
        if (span_drop_prefix(&rest, "\""))
            span_take_until(&rest, '"');
        else
            is_number = take_value(&rest, value);
        while (!span_is_empty(rest) && !is_blank(*rest.at))
            rest.at++;
        *fields = rest;
        if (is_number)
            return true;
    }
}
