/* Turns `perf script` text into records. perf has sorted it already, and its times may be too
 * coarse to sort by, so the order of the lines is kept. */
#include "base/intern.h"
#include "trace/reading.h"
#include "trace/script_frame.h"
#include "trace/script_line.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_LINE_LENGTH MIB
#define MAX_STACK_TEXT (4 * MIB)

struct tally {
    uint64_t count, first_line;
};

struct reader {
    struct reading reading;
    uint64_t line_number;

    struct string_set event_names; /* an id here is the event's index */
    ARRAY(struct selection) selections;
    struct number_set named_tasks;

    /* The sample whose frame lines are still arriving. */
    struct record *sample;
    size_t sample_capacity;
    uint64_t sample_line, caller;
    bool has_sample, wants_frames, frames_may_follow;

    struct tally unknown_lines, damaged_events;
    bool perf_told_of_loss;
};

static void add_to_tally(struct tally *tally, uint64_t line_number)
{
    if (tally->count++ == 0)
        tally->first_line = line_number;
}

static void deliver(const struct reader *reader, const struct record *record, uint64_t position)
{
    reader->reading.consumer->deliver(reader->reading.consumer->context, record, position);
}

static void *grow_sample(struct reader *reader, size_t size)
{
    size_t used = reader->sample->size;
    reader->sample = array_reserve(reader->sample, &reader->sample_capacity,
                                   sizeof(struct record) + used + size, 1);
    reader->sample->size += (uint32_t)size;
    return (char *)reader->sample->words + used;
}

static void add_frame_line(struct reader *reader, struct span line)
{
    if (!reader->wants_frames || reader->sample->size > MAX_STACK_TEXT)
        return;
    char *copy = grow_sample(reader, span_length(line) + 1);
    memcpy(copy, line.at, span_length(line));
    copy[span_length(line)] = '\n';
    reader->sample->stack_form = STACK_TEXT;
}

static void finish_sample(struct reader *reader)
{
    if (!reader->has_sample)
        return;
    if (reader->wants_frames && reader->sample->stack_form == STACK_NONE && reader->caller != 0) {
        memcpy(grow_sample(reader, sizeof reader->caller), &reader->caller, sizeof reader->caller);
        reader->sample->stack_form = STACK_ADDRESS;
    }
    count_sample(reader->reading.facts, reader->sample);
    deliver(reader, reader->sample, reader->sample_line);
    reader->has_sample = reader->wants_frames = false;
}

static void deliver_sideband(const struct reader *reader, const struct script_line *line,
                             enum record_kind kind, const void *words, size_t size)
{
    AUTO_FREE struct record *record = must_alloc(1, sizeof *record + size + 1);
    *record = (struct record){.time = line->time,
                              .pid = line->pid,
                              .tid = line->tid,
                              .size = (uint32_t)size,
                              .kind = (uint8_t)kind};
    memcpy(record->words, words, size);
    deliver(reader, record, reader->line_number);
}

/* "(pid:tid)" */
static bool take_task(struct span *text, int32_t *pid, int32_t *tid)
{
    uint64_t first;
    uint64_t second;
    if (!span_drop_prefix(text, "(") || !span_take_decimal(text, &first) ||
        !span_drop_prefix(text, ":") || !span_take_decimal(text, &second))
        return false;
    *pid = (int32_t)first;
    *tid = (int32_t)second;
    return span_drop_prefix(text, ")");
}

static void handle_fork(const struct reader *reader, struct script_line line, struct span text)
{
    int32_t parent_pid;
    int32_t parent_tid;
    if (take_task(&text, &line.pid, &line.tid) && span_drop_prefix(&text, ":") &&
        take_task(&text, &parent_pid, &parent_tid))
        deliver_sideband(reader, &line, RECORD_FORK, &(uint64_t){(uint32_t)parent_pid},
                         sizeof(uint64_t));
}

/* Lines that --show-lost-events and --show-task-events add. Tasks are of no use without pids. */
static void handle_sideband(struct reader *reader, const struct script_line *line)
{
    struct trace_facts *facts = reader->reading.facts;
    struct span text = line->event;
    uint64_t lost;
    if (span_drop_prefix(&text, "PERF_RECORD_LOST lost ") && span_take_decimal(&text, &lost)) {
        facts->lost = saturating_add(facts->lost, lost);
        facts->loss_is_known = true;
        deliver_sideband(reader, line, RECORD_LOST, "", 0);
    } else if (!line->has_pid) {
        return;
    } else if (span_drop_prefix(&text, "PERF_RECORD_FORK")) {
        handle_fork(reader, *line, text);
    } else if (span_drop_prefix(&text, "PERF_RECORD_EXIT")) {
        deliver_sideband(reader, line, RECORD_EXIT, "", 0);
    } else if (span_drop_prefix(&text, "PERF_RECORD_COMM exec: ")) {
        text.end = memrchr(text.at, ':', span_length(text)) ?: text.end;
        deliver_sideband(reader, line, RECORD_EXEC, text.at, span_length(text));
    }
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
    type->group = must_copy_text(group.at, span_length(group));
    type->name = must_copy_text(name.at, span_length(name));
    type->is_return = probe.is_return;
    type->is_sampled = line->period > 1;

    struct span field;
    uint64_t value;
    while (is_probe && type->fields.count < TRACE_MAX_FIELDS &&
           script_next_field(&probe.fields, &field, &value))
        ARRAY_PUSH(&type->fields, must_copy_text(field.at, span_length(field)));
}

static struct error *find_event(struct reader *reader, const struct script_line *line,
                                uint16_t *event)
{
    const struct trace_consumer *consumer = reader->reading.consumer;
    struct trace_facts *facts = reader->reading.facts;
    uint32_t id = string_set_intern(&reader->event_names, line->event.at, span_length(line->event));
    if (id >= TRACE_MAX_EVENT_TYPES)
        return error_new("more than %d kinds of event", TRACE_MAX_EVENT_TYPES);
    *event = (uint16_t)id;

    struct event_type *type = ARRAY_AT_GROWING(&facts->events, id);
    if (!type->name)
        describe_event(line, type);
    else if (line->period > 1 && !type->is_sampled)
        type->is_sampled = true; /* a sampled recording starts at period 1: ask again */
    else
        return NULL;
    return consumer->select(consumer->context, *event, type,
                            ARRAY_AT_GROWING(&reader->selections, id));
}

static bool read_fields(struct reader *reader, const struct script_line *line, uint16_t event)
{
    const struct selection *selection = &reader->selections.items[event];
    size_t field_count = reader->reading.facts->events.items[event].fields.count;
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

static void name_task_once(struct reader *reader, const struct script_line *line)
{
    size_t known = reader->named_tasks.numbers.count;
    if (number_set_intern(&reader->named_tasks, (uint32_t)line->tid) == known &&
        !span_is_empty(line->comm))
        deliver_sideband(reader, line, RECORD_COMM, line->comm.at, span_length(line->comm));
}

static struct error *start_sample(struct reader *reader, const struct script_line *line)
{
    uint16_t event = 0;
    TRY(find_event(reader, line, &event));
    name_task_once(reader, line);
    reader->reading.facts->has_times |= line->has_time;
    reader->reading.facts->has_pids |= line->has_pid;

    const struct selection *selection = &reader->selections.items[event];
    *reader->sample = (struct record){.time = line->time,
                                      .pid = line->pid,
                                      .tid = line->tid,
                                      .event = event,
                                      .kind = RECORD_SAMPLE};
    reader->sample_line = reader->line_number;
    reader->frames_may_follow = true;
    reader->has_sample =
        (selection->count == 0 && !selection->stack) || read_fields(reader, line, event);
    if (!reader->has_sample)
        add_to_tally(&reader->damaged_events, reader->line_number);
    return NULL;
}

/* A tab, then an address right-aligned in sixteen columns: most lines of most traces. */
static bool is_usual_frame(struct span line)
{
    return span_length(line) > 17 && line.at[0] == '\t' && line.at[1] == ' ' &&
           line.at[17] == ' ' && isxdigit((unsigned char)line.at[16]);
}

static void handle_stray_line(struct reader *reader, struct span line)
{
    if (reader->frames_may_follow &&
        (script_parse_frame(line, &(struct script_frame){0}) || script_is_source_line(line))) {
        add_frame_line(reader, line);
        return;
    }
    if (span_starts_with(line, "Processed ") && span_find(line, " lost "))
        reader->perf_told_of_loss = true;
    if (*line.at != '#')
        add_to_tally(&reader->unknown_lines, reader->line_number);
}

static struct error *handle_line(struct reader *reader, struct span text)
{
    if (is_usual_frame(text)) {
        add_frame_line(reader, text);
        return NULL;
    }
    if (span_is_empty(span_trim(text)))
        return NULL;

    struct script_line line;
    if (span_starts_with(text, "# ") || !script_parse_line(text, &line)) {
        handle_stray_line(reader, text);
        return NULL;
    }
    finish_sample(reader);
    if (!line.is_sideband)
        return start_sample(reader, &line);
    handle_sideband(reader, &line);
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

static struct error *handle_last_line(struct reader *reader, struct span line)
{
    if (span_is_empty(span_trim(line)) || looks_whole(line))
        return handle_line(reader, line);
    reader->reading.facts->truncated = true;
    return NULL;
}

static struct error *read_lines(struct reader *reader)
{
    struct input *input = reader->reading.input;
    for (size_t searched = 0;;) {
        size_t available = input_fill(input, searched + 1);
        const char *start = (const char *)input->at;
        const char *newline = memchr(start + searched, '\n', available - searched);
        if (!newline && available > searched && available <= MAX_LINE_LENGTH) {
            searched = available;
            continue;
        }
        reader->line_number++;
        if (!newline && available > MAX_LINE_LENGTH)
            return error_new(
                "longer than 1 MiB, so this is neither perf.data nor `perf script` text");
        if (!newline)
            return handle_last_line(reader, (struct span){start, start + available});
        TRY(handle_line(reader, (struct span){start, newline}));
        input->at += newline + 1 - start;
        searched = 0;
    }
}

static struct error *finish(struct reader *reader)
{
    const struct trace_facts *facts = reader->reading.facts;
    struct warnings *warnings = reader->reading.warnings;
    finish_sample(reader);
    if (facts->events.count == 0)
        return error_new("it is neither perf.data nor `perf script` text: no line names an event");

    if (facts->truncated)
        warnings_add(warnings,
                     "line %" PRIu64 " is cut short; reporting the %" PRIu64 " events before it",
                     reader->line_number, facts->samples);
    if (reader->damaged_events.count > 0)
        warnings_add(warnings,
                     "events with missing fields were skipped (%" PRIu64
                     ", the first at line %" PRIu64 "); a skipped free shows as a leak",
                     reader->damaged_events.count, reader->damaged_events.first_line);
    if (reader->unknown_lines.count > 0)
        warnings_add(warnings,
                     "lines that are not `perf script` output were skipped (%" PRIu64
                     ", the first at line %" PRIu64 ")",
                     reader->unknown_lines.count, reader->unknown_lines.first_line);
    if (reader->perf_told_of_loss && !facts->loss_is_known)
        warnings_add(warnings, "perf's own message in the text says that events were lost; a lost "
                               "free shows as a leak");
    return NULL;
}

struct error *read_script_text(struct reading *reading)
{
    struct reader reader = {.reading = *reading};
    reader.sample = array_reserve(NULL, &reader.sample_capacity, 4096, 1);
    reading->facts->is_text = true;

    struct error *error = read_lines(&reader);
    error = error ? error_wrap(error, "line %" PRIu64, reader.line_number) : finish(&reader);
    string_set_deinit(&reader.event_names);
    ARRAY_FREE(&reader.selections);
    number_set_deinit(&reader.named_tasks);
    free(reader.sample);
    return error;
}
