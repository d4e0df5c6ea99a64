#include "trace/script/reader.h"

#include "base/intern.h"
#include "base/text.h"
#include "trace/io/text_input.h"
#include "trace/script/frame.h"
#include "trace/script/line.h"
#include "trace/script/sideband.h"

#include <inttypes.h>

#define MAX_EVENT_NAME 4096
#define MAX_FIELD_NAME 64
#define MAX_COMM 64
#define MAX_STACK_TEXT (4 * MIB)
#define MAX_TEXT_BEFORE_EVENTS (16 * MIB)

struct text_event {
    struct selection selection;
    size_t field_count;
    bool is_sampled;
};

struct script_reader {
    struct trace_reader *trace;
    struct text_input text;
    struct script_line_memory previous_line;

    struct string_set event_names; /* an id here is the event's index */
    ARRAY(struct text_event) events;
    struct number_set named_tasks;

    /* The sample whose frame lines are still arriving. It lies in the relay, which must not be used
     * otherwise until finish_sample. */
    struct record *sample;
    uint64_t sample_line, caller;
    bool has_sample, wants_frames, frames_may_follow;

    bool has_times, has_pids, has_tids, lacks_fields;
    bool is_piece_start;
    nanoseconds piece_start, latest;
    struct tally unknown_lines, damaged_events, disordered_events;
};

static void *grow_sample(struct script_reader *reader, size_t size)
{
    size_t used = reader->sample->size;
    reader->sample = relay_reserve(&reader->trace->relay, used + size);
    reader->sample->size += (uint32_t)size;
    return (char *)reader->sample->words + used;
}

static void add_frame_text(struct script_reader *reader, struct span text)
{
    if (!reader->wants_frames || reader->sample->size > MAX_STACK_TEXT)
        return;
    memcpy(grow_sample(reader, span_length(text)), text.at, span_length(text));
    reader->sample->stack_form = STACK_TEXT;
}

static void add_frame_line(struct script_reader *reader, struct span line)
{
    add_frame_text(reader, line);
    add_frame_text(reader, span_of("\n"));
}

static void finish_sample(struct script_reader *reader)
{
    if (!reader->has_sample)
        return;
    if (reader->wants_frames && reader->sample->stack_form == STACK_NONE && reader->caller != 0) {
        memcpy(grow_sample(reader, sizeof reader->caller), &reader->caller, sizeof reader->caller);
        reader->sample->stack_form = STACK_ADDRESS;
    }
    relay_commit(&reader->trace->relay, reader->sample_line);
    reader->has_sample = reader->wants_frames = false;
}

static void describe_event(const struct script_line *line, struct event_type *type)
{
    struct span name = line->event;
    struct script_probe probe;
    bool is_probe = script_parse_probe(line->rest, &probe);
    struct span group = {name.at, name.at};
    if (is_probe) {
        if (span_find(name, ":"))
            group = span_take_until(&name, ':');
        /* perf shows the event as it was asked for, with any "/terms/" and ":modifiers". */
        name = span_take_until(&name, '/');
        name = span_take_until(&name, ':');
    }
    type->group = span_copy(group);
    type->name = span_copy(name);
    type->is_return = probe.is_return;

    struct span field;
    uint64_t value;
    while (is_probe && type->fields.count < TRACE_MAX_FIELDS &&
           script_next_field(&probe.fields, &field, &value))
        ARRAY_PUSH(&type->fields,
                   must_copy_text(field.at, MIN(span_length(field), MAX_FIELD_NAME)));
}

static struct error *select_event(struct script_reader *reader, const struct script_line *line,
                                  uint16_t id)
{
    struct trace_reader *trace = reader->trace;
    relay_drain(&trace->relay);
    struct event_type *type = ARRAY_AT_GROWING(&trace->facts->events, id);
    if (!type->name)
        describe_event(line, type);
    type->is_sampled = line->period > 1;

    reader->lacks_fields |=
        !*type->group && (starts_with(type->name, "probe_") || strstr(type->name, "__"));

    struct text_event *event = ARRAY_AT_GROWING(&reader->events, id);
    event->field_count = type->fields.count;
    event->is_sampled = type->is_sampled;
    const struct trace_consumer *consumer = trace->relay.consumer;
    return consumer->select(consumer->context, id, type, &event->selection);
}

static struct error *find_event(struct script_reader *reader, const struct script_line *line,
                                uint16_t *event)
{
    if (span_length(line->event) > MAX_EVENT_NAME)
        return error_new("an event's name is longer than %d bytes", MAX_EVENT_NAME);
    uint32_t id = string_set_intern(&reader->event_names, line->event.at, span_length(line->event));
    if (id >= TRACE_MAX_EVENT_TYPES)
        return error_new("more than %d kinds of event", TRACE_MAX_EVENT_TYPES);
    *event = (uint16_t)id;
    /* A sampled recording starts at period 1, so the consumer may have to be asked again. */
    if (id == reader->events.count || (line->period > 1 && !reader->events.items[id].is_sampled))
        return select_event(reader, line, *event);
    return NULL;
}

static bool read_fields(struct script_reader *reader, const struct script_line *line,
                        uint16_t event)
{
    const struct selection *selection = &reader->events.items[event].selection;
    size_t field_count = reader->events.items[event].field_count;
    struct script_probe probe;
    if (!script_parse_probe(line->rest, &probe))
        return false;

    uint64_t values[TRACE_MAX_FIELDS];
    struct span name;
    for (size_t i = 0; i < field_count; i++)
        if (!script_next_field(&probe.fields, &name, &values[i]))
            return false;
    uint64_t *words = grow_sample(reader, selection->count * sizeof *words);
    for (unsigned i = 0; i < selection->count; i++)
        words[i] = values[selection->fields[i]];
    reader->sample->value_count = selection->count & 0xfU;

    reader->caller = probe.caller;
    reader->wants_frames = selection->stack;
    if (!span_is_empty(span_trim(probe.fields)))
        add_frame_line(reader, probe.fields); /* without a chain, the one frame ends the line */
    return true;
}

static void name_task_once(struct script_reader *reader, const struct script_line *line)
{
    size_t known = reader->named_tasks.numbers.count;
    if (number_set_intern(&reader->named_tasks, (uint32_t)line->tid) == known &&
        !span_is_empty(line->comm))
        script_send_sideband(reader->trace, line, RECORD_COMM, line->comm.at,
                             MIN(span_length(line->comm), MAX_COMM));
}

static void note_columns(struct script_reader *reader, const struct script_line *line)
{
    reader->has_tids |= line->has_tid;
    if (line->has_time <= reader->has_times && line->has_pid <= reader->has_pids)
        return;
    relay_drain(&reader->trace->relay);
    reader->trace->facts->has_times = reader->has_times |= line->has_time;
    reader->trace->facts->has_pids = reader->has_pids |= line->has_pid;
}

static struct error *check_order(struct script_reader *reader, const struct script_line *line)
{
    if (!line->has_time)
        return NULL;
    if (reader->is_piece_start) {
        if (reader->piece_start != 0 && line->time <= reader->piece_start)
            return refuse_piece_out_of_order();
        reader->piece_start = line->time;
        reader->is_piece_start = false;
    }
    if (line->time < reader->latest)
        tally_add(&reader->disordered_events, reader->text.line_number);
    reader->latest = line->time;
    return NULL;
}

static struct error *start_sample(struct script_reader *reader, const struct script_line *line)
{
    uint16_t event = 0;
    TRY(check_order(reader, line));
    TRY(find_event(reader, line, &event));
    note_columns(reader, line);
    name_task_once(reader, line);

    const struct selection *selection = &reader->events.items[event].selection;
    reader->sample = relay_reserve(&reader->trace->relay, 0);
    *reader->sample = (struct record){.time = line->time,
                                      .pid = line->pid,
                                      .tid = line->tid,
                                      .event = event,
                                      .kind = RECORD_SAMPLE};
    reader->sample_line = reader->text.line_number;
    reader->frames_may_follow = true;
    reader->has_sample =
        (selection->count == 0 && !selection->stack) || read_fields(reader, line, event);
    if (!reader->has_sample)
        tally_add(&reader->damaged_events, reader->text.line_number);
    return NULL;
}

/* Many words are hex numbers too, as in `cd src`, and so are some commands' names. */
static bool is_frame(struct span line)
{
    if (script_is_source_line(line) && !span_find(line, "=0x"))
        return true;
    if (!script_parse_frame(line, &(struct script_frame){0}) || span_find(line, "=0x"))
        return false;
    return is_blank(*line.at) || span_ends_with(span_trim(line), ")") || span_find(line, "+0x");
}

static void handle_stray_line(struct script_reader *reader, struct span line)
{
    if (reader->frames_may_follow && is_frame(line)) {
        add_frame_line(reader, line);
        return;
    }
    if (span_starts_with(line, "Processed ") && span_find(line, " lost "))
        reader->text.perf_told_of_loss = true;
    /* The frames under a damaged event's line are not those of the event before it. */
    if (span_find(line, "=0x"))
        finish_sample(reader);
    if (*line.at != '#')
        tally_add(&reader->unknown_lines, reader->text.line_number);
}

static struct error *handle_line(struct script_reader *reader, struct span text)
{
    if (span_is_empty(span_trim(text)))
        return NULL;

    struct script_line line;
    if (span_starts_with(text, "# ") ||
        !script_parse_next_line(&reader->previous_line, text, &line)) {
        handle_stray_line(reader, text);
        return NULL;
    }
    finish_sample(reader);
    if (!line.is_sideband)
        return start_sample(reader, &line);
    script_handle_sideband(reader->trace, &line);
    return NULL;
}

/* Editors drop the last newline, so its absence alone is no cut. A line is whole if it ends in a
 * module's name or in a pointer of full width. */
static bool looks_whole(struct span line)
{
    enum {
        POINTER_DIGITS = 12
    };
    line = span_trim(line);
    if (script_parse_frame(line, &(struct script_frame){0}) &&
        !script_parse_line(line, &(struct script_line){0}))
        return span_ends_with(line, ")");
    struct span value = span_take_last_word(&line);
    if (span_starts_with(value, "(/") && span_ends_with(value, ")"))
        return true;
    span_take_until(&value, '=');
    return span_drop_prefix(&value, "0x") && span_length(value) >= POINTER_DIGITS;
}

static bool looks_like_prompt(struct span line)
{
    line = span_trim(line);
    return !span_is_empty(line) && strchr("$#%>", line.end[-1]) &&
           !script_parse_line(line, &(struct script_line){0}) && !is_frame(line);
}

static struct error *handle_last_line(struct script_reader *reader, struct span line)
{
    bool is_whole =
        span_is_empty(span_trim(line)) ||
        (!reader->trace->input.damage && (looks_whole(line) || looks_like_prompt(line)));
    if (is_whole)
        TRY(handle_line(reader, line));
    finish_sample(reader);
    if (is_whole || reader->events.count == 0)
        return NULL;
    return trace_report_cut(reader->trace, "line %" PRIu64 " is cut short",
                            reader->text.line_number);
}

static struct error *refuse_foreign(void)
{
    return error_new("it is neither perf.data nor `perf script` text: no line names an event");
}

static struct error *read_lines(struct script_reader *reader)
{
    text_input_start(&reader->text);
    reader->is_piece_start = true;
    for (;;) {
        struct span line;
        while (!span_is_empty(line = text_input_take_frames(&reader->text)))
            add_frame_text(reader, line);

        enum text_status status = text_input_next_line(&reader->text, &line);
        if (status == TEXT_TOO_LONG)
            return error_new("line %" PRIu64 " is longer than 1 MiB, so this is neither perf.data "
                             "nor `perf script` text",
                             reader->text.line_number);
        struct error *error =
            status == TEXT_LINE ? handle_line(reader, line) : handle_last_line(reader, line);
        if (UNLIKELY(error))
            return error_wrap(error, "line %" PRIu64, reader->text.line_number);
        if (status == TEXT_LAST_LINE) {
            reader->text.line_number -= span_is_empty(line);
            return NULL;
        }
        if (UNLIKELY(reader->events.count == 0) &&
            input_offset(reader->text.input) > MAX_TEXT_BEFORE_EVENTS)
            return refuse_foreign();
    }
}

static void warn_of_oddities(const struct script_reader *reader)
{
    struct warnings *warnings = reader->trace->warnings;
    reader->trace->facts->has_uncounted_loss =
        reader->damaged_events.count > 0 || reader->text.perf_told_of_loss;
    trace_warn_of_tally(reader->trace, reader->damaged_events,
                        "events with missing fields were skipped",
                        "; a skipped free shows as a leak");
    trace_warn_of_tally(reader->trace, reader->unknown_lines,
                        "lines that are not `perf script` output were skipped", "");
    trace_warn_of_tally(reader->trace, reader->disordered_events, "the time steps back",
                        "; some calls may be paired wrongly");
    if (reader->text.perf_told_of_loss && !reader->trace->facts->loss_is_known)
        warnings_add(warnings, "perf's own message in the text says that events were lost; a lost "
                               "free shows as a leak");
    if (!reader->has_tids)
        warnings_add(warnings, "the text has no thread ids, so calls are paired as if one thread "
                               "made them all; print it with `perf script -F +tid`");
    if (reader->lacks_fields)
        warnings_add(warnings, "the text names probes without their fields; print it with "
                               "`perf script -F +trace`");
}

static void script_reader_deinit(struct script_reader *reader)
{
    string_set_deinit(&reader->event_names);
    ARRAY_FREE(&reader->events);
    number_set_deinit(&reader->named_tasks);
}

struct error *read_script_text(struct trace_reader *trace)
{
    CLEANUP(script_reader_deinit)
    struct script_reader reader = {trace, .text = {.input = &trace->input}};
    trace->facts->is_text = true;
    for (bool found = true; found;) {
        TRY(read_lines(&reader));
        TRY(trace_next_piece(trace, &found));
    }
    if (reader.events.count == 0)
        return refuse_foreign();
    relay_drain(&trace->relay);
    warn_of_oddities(&reader);
    return NULL;
}
