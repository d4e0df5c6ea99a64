/* Decodes the records of perf.data and passes them through the sorter to the consumer. */
#include "trace/perf_metadata.h"
#include "trace/perf_stream.h"
#include "trace/reading.h"
#include "trace/sorter.h"

#include <inttypes.h>

#define REORDER_WINDOW (512 * MIB)

struct reader {
    struct reading reading;
    struct perf_metadata metadata;
    struct perf_stream stream;
    struct sorter sorter;
    int sample_id_index;
    uint64_t lost_in_rings, lost_by_events;
    uint64_t unreadable, first_unreadable_offset;
    bool was_throttled, defers_chains;
};

static void release(void *context, const struct record *record)
{
    const struct reading *reading = context;
    if (record->kind == RECORD_SAMPLE)
        count_sample(reading->facts, record);
    reading->consumer->deliver(reading->consumer->context, record, reading->facts->samples);
}

static void note_unreadable(struct reader *reader)
{
    if (reader->unreadable++ == 0)
        reader->first_unreadable_offset = reader->stream.offset;
}

static uint16_t index_of(const struct reader *reader, const struct perf_event *event)
{
    return (uint16_t)(event - reader->metadata.events.items);
}

static struct error *select_event(struct reader *reader, struct perf_event *event)
{
    const struct trace_consumer *consumer = reader->reading.consumer;
    struct trace_facts *facts = reader->reading.facts;
    uint16_t index = index_of(reader, event);
    struct event_type *type = ARRAY_AT_GROWING(&facts->events, index);
    struct raw_field places[TRACE_MAX_FIELDS];

    TRY(perf_metadata_describe(&reader->metadata, event, type, places));
    TRY(consumer->select(consumer->context, index, type, &event->selection));
    for (unsigned i = 0; i < event->selection.count; i++)
        event->fields[i] = places[event->selection.fields[i]];
    event->is_selected = true;
    facts->has_times |= (event->attr.sample_type & PERF_SAMPLE_TIME) != 0;
    reader->sample_id_index = perf_sample_id_index(&reader->metadata.events.items[0].attr);
    return NULL;
}

static uint64_t word_at(struct cursor body, size_t index)
{
    cursor_take(&body, index, sizeof(uint64_t));
    return cursor_u64(&body);
}

static struct perf_event *event_of_sample(struct reader *reader, struct cursor body)
{
    struct perf_metadata *metadata = &reader->metadata;
    if (metadata->events.count <= 1)
        return metadata->events.items;
    if (UNLIKELY(reader->sample_id_index < 0))
        reader->sample_id_index = perf_sample_id_index(&metadata->events.items[0].attr);
    return perf_metadata_find_event(metadata, word_at(body, (size_t)reader->sample_id_index));
}

/* Records that perf makes up itself carry no known id, and the first event's layout. */
static struct perf_event *event_of_sideband(struct reader *reader, struct cursor body)
{
    struct perf_event *first = reader->metadata.events.items;
    int from_end = first ? perf_trailer_id_index(&first->attr) : -1;
    if (from_end < 0)
        return first;
    uint64_t id = word_at(body, cursor_left(&body) / sizeof(uint64_t) - 1 - (size_t)from_end);
    return perf_metadata_find_event(&reader->metadata, id) ?: first;
}

static bool read_field(struct cursor raw, struct raw_field field, uint64_t *value)
{
    cursor_skip(&raw, field.offset);
    if (field.size == sizeof(uint64_t)) {
        *value = cursor_u64(&raw);
    } else {
        unsigned spare_bits = 64 - 8U * field.size;
        *value = 0;
        cursor_read(&raw, value, field.size);
        if (field.is_signed)
            *value = (uint64_t)((int64_t)(*value << spare_bits) >> spare_bits);
    }
    return !raw.overrun;
}

static void append(struct record *record, const void *bytes, size_t size)
{
    memcpy((unsigned char *)record->words + record->size, bytes, size);
    record->size += (uint32_t)size;
}

static void append_stack(struct record *record, const struct perf_event_attr *attr,
                         const struct perf_sample *sample)
{
    struct cursor chain = perf_user_chain(sample->chain);
    if (cursor_left(&sample->registers) > 0 && cursor_left(&sample->stack) > 0) {
        record->stack_form = STACK_SNAPSHOT;
        append(record, &attr->sample_regs_user, sizeof(uint64_t));
        append(record, sample->registers.at, cursor_left(&sample->registers));
        append(record, sample->stack.at, cursor_left(&sample->stack));
    } else if (cursor_left(&chain) > 0) {
        record->stack_form = STACK_CHAIN;
        append(record, chain.at, cursor_left(&chain));
    } else if (sample->address != 0) {
        record->stack_form = STACK_ADDRESS;
        append(record, &sample->address, sizeof sample->address);
    }
}

static bool add_sample(struct reader *reader, const struct perf_event *event, struct cursor body)
{
    struct perf_sample sample;
    if (UNLIKELY(!perf_parse_sample(&event->attr, body, &sample)))
        return false;

    unsigned count = event->selection.count;
    struct record *record =
        sorter_reserve(&reader->sorter, (count + 1) * sizeof(uint64_t) + cursor_left(&body));
    *record = (struct record){
        .time = sample.time,
        .pid = sample.pid,
        .tid = sample.tid,
        .size = (uint32_t)(count * sizeof(uint64_t)),
        .event = index_of(reader, event),
        .kind = RECORD_SAMPLE,
        .value_count = count & 0xf,
    };
    for (unsigned i = 0; i < count; i++)
        if (UNLIKELY(!read_field(sample.raw, event->fields[i], &record->words[i])))
            return false;
    if (event->selection.stack)
        append_stack(record, &event->attr, &sample);
    sorter_commit(&reader->sorter);
    return true;
}

static struct error *handle_sample(struct reader *reader, struct cursor body)
{
    struct perf_event *event = event_of_sample(reader, body);
    if (UNLIKELY(event && !event->is_selected))
        TRY(select_event(reader, event));
    if (UNLIKELY(!event || !add_sample(reader, event, body)))
        note_unreadable(reader);
    return NULL;
}

static bool decode_mapping(const struct reader *reader, const struct raw_record *raw,
                           struct record *record)
{
    struct perf_mapping mapping;
    if (!perf_parse_mapping(&raw->header, raw->body, &mapping) || !mapping.is_user_code)
        return false;
    if (mapping.build_id.size == 0)
        mapping.build_id = perf_metadata_find_build_id(&reader->metadata, mapping.path);

    struct map_record map = {mapping.start, mapping.length, mapping.file_offset, mapping.inode,
                             mapping.build_id};
    record->kind = RECORD_MAP;
    record->pid = mapping.pid;
    record->tid = mapping.tid;
    append(record, &map, offsetof(struct map_record, path));
    append(record, mapping.path, strlen(mapping.path) + 1);
    return true;
}

static bool decode_task(struct raw_record *raw, struct record *record)
{
    struct perf_task task;
    cursor_read(&raw->body, &task, sizeof task);
    record->kind = raw->header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    record->pid = task.pid;
    record->tid = task.tid;
    append(record, &(uint64_t){(uint32_t)task.parent_pid}, sizeof(uint64_t));
    /* perf describes the tasks that it attaches to with forks of its own making. */
    return !raw->body.overrun && !(raw->header.misc & PERF_RECORD_MISC_FORK_EXEC);
}

static bool decode_comm(struct raw_record *raw, struct record *record)
{
    record->kind = raw->header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
    record->pid = (int32_t)cursor_u32(&raw->body);
    record->tid = (int32_t)cursor_u32(&raw->body);
    const char *name = cursor_string(&raw->body);
    append(record, name, strlen(name) + 1);
    return !raw->body.overrun;
}

/* Returns whether `record` is worth delivering. */
static bool decode_sideband(struct reader *reader, struct perf_event *event, struct raw_record *raw,
                            struct record *record)
{
    switch (raw->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_mapping(reader, raw, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return decode_task(raw, record);
    case PERF_RECORD_COMM:
        return decode_comm(raw, record);
    case PERF_RECORD_LOST:
        reader->lost_in_rings = saturating_add(reader->lost_in_rings, word_at(raw->body, 1));
        record->kind = RECORD_LOST;
        return true;
    default:
        if (!(raw->header.misc & PERF_MISC_LOST_TO_FILTER)) {
            event->lost = saturating_add(event->lost, word_at(raw->body, 0));
            reader->lost_by_events = saturating_add(reader->lost_by_events, word_at(raw->body, 0));
        }
        return false;
    }
}

static void handle_sideband(struct reader *reader, struct raw_record *raw)
{
    struct perf_event *event = event_of_sideband(reader, raw->body);
    struct perf_sample trailer;
    if (!event || !perf_take_trailer(&event->attr, &raw->body, &trailer)) {
        note_unreadable(reader);
        return;
    }
    struct record *record =
        sorter_reserve(&reader->sorter, sizeof(struct map_record) + raw->header.size);
    *record = (struct record){.time = trailer.time};
    if (decode_sideband(reader, event, raw, record))
        sorter_commit(&reader->sorter);
    else if (raw->body.overrun)
        note_unreadable(reader);
}

static struct error *handle_metadata(struct perf_metadata *metadata, struct raw_record *raw)
{
    struct cursor *body = &raw->body;
    switch (raw->header.type) {
    case PERF_TYPE_HEADER_ATTR: {
        struct cursor attr = cursor_slice(body, word_at(*body, 0) >> 32);
        return perf_metadata_add_event(metadata, attr, *body);
    }
    case PERF_TYPE_TRACING_DATA:
        return perf_metadata_add_feature(metadata, PERF_FEATURE_TRACING_DATA, *body);
    case PERF_TYPE_FEATURE: {
        uint64_t feature = cursor_u64(body);
        return perf_metadata_add_feature(metadata, feature, *body);
    }
    case PERF_TYPE_BUILD_ID:
        perf_metadata_add_build_id(metadata, raw->header.misc, *body);
        return NULL;
    case PERF_TYPE_EVENT_UPDATE:
        if (cursor_u64(body) == PERF_UPDATE_NAME) {
            uint64_t id = cursor_u64(body);
            perf_metadata_name_event(metadata, id, *body);
        }
        return NULL;
    default:
        return NULL;
    }
}

static struct error *handle_other(struct reader *reader, struct raw_record *raw)
{
    switch (raw->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_COMM:
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        handle_sideband(reader, raw);
        return NULL;
    case PERF_TYPE_FINISHED_ROUND:
        sorter_finish_round(&reader->sorter);
        return NULL;
    case PERF_RECORD_THROTTLE:
        reader->was_throttled = true;
        return NULL;
    case PERF_TYPE_CALLCHAIN_DEFERRED:
        reader->defers_chains = true;
        return NULL;
    default:
        return error_wrap(handle_metadata(&reader->metadata, raw), "record at byte %" PRIu64,
                          reader->stream.offset);
    }
}

static void report_oddities(const struct reader *reader)
{
    struct warnings *warnings = reader->reading.warnings;
    if (reader->unreadable > 0)
        warnings_add(warnings,
                     "damaged records were skipped (%" PRIu64 ", the first at byte %" PRIu64
                     "); a skipped free shows as a leak",
                     reader->unreadable, reader->first_unreadable_offset);
    if (reader->sorter.late_samples > 0)
        warnings_add(warnings,
                     "events came too late to be put in time order (%" PRIu64
                     "); some calls may be paired wrongly",
                     reader->sorter.late_samples);
    if (reader->was_throttled)
        warnings_add(
            warnings,
            "the kernel throttled the recording, so an unknown number of events is missing");
    if (reader->defers_chains)
        warnings_add(warnings, "the call chains were deferred, and only each allocator's caller is "
                               "shown; record without `defer`");
}

static struct error *report_cut(const struct reader *reader, const struct perf_layout *layout)
{
    const struct perf_stream *stream = &reader->stream;
    struct trace_facts *facts = reader->reading.facts;
    facts->truncated = stream->damage || layout->is_cut;
    if (stream->damage && facts->samples == 0)
        return error_new("the record at byte %" PRIu64 " %s, and no event comes before it",
                         stream->offset, stream->damage);
    if (stream->damage)
        warnings_add(reader->reading.warnings,
                     "the record at byte %" PRIu64 " %s; reporting the %" PRIu64
                     " events before it",
                     stream->offset, stream->damage, facts->samples);
    else if (layout->is_cut)
        warnings_add(reader->reading.warnings,
                     "the file is cut short after its records; all %" PRIu64
                     " events were read, but build ids may be missing",
                     facts->samples);
    return NULL;
}

static struct error *finish_events(struct reader *reader)
{
    struct trace_facts *facts = reader->reading.facts;
    ARRAY_FOR_EACH(event, &reader->metadata.events) {
        if (!event->is_selected)
            TRY(select_event(reader, event));
        facts->events.items[index_of(reader, event)].lost = event->lost;
    }
    /* Both kinds of record tell of the same loss, but only the second has what was lost last. */
    facts->lost = MAX(reader->lost_in_rings, reader->lost_by_events);
    facts->loss_is_attributed = reader->lost_by_events >= reader->lost_in_rings;
    return NULL;
}

static struct error *read_records(struct reader *reader)
{
    struct perf_layout layout;
    TRY(perf_read_header(reader->reading.input, &reader->metadata, &layout));
    if (reader->metadata.is_directory)
        return error_new("it is one file of a `perf record --threads` directory");
    reader->stream.data_end = layout.data_end;

    struct raw_record raw;
    while (perf_stream_next(&reader->stream, &raw))
        TRY(raw.header.type == PERF_RECORD_SAMPLE ? handle_sample(reader, raw.body)
                                                  : handle_other(reader, &raw));
    sorter_release_all(&reader->sorter);

    TRY(report_cut(reader, &layout));
    report_oddities(reader);
    return finish_events(reader);
}

struct error *read_perf_data(struct reading *reading)
{
    struct reader reader = {
        .reading = *reading,
        .stream = {.input = reading->input},
        .sorter = {.release = release, .context = reading, .window_limit = REORDER_WINDOW},
        .sample_id_index = -1,
    };
    reading->facts->has_pids = true;
    reading->facts->loss_is_known = true;

    struct error *error = read_records(&reader);
    sorter_deinit(&reader.sorter);
    perf_stream_deinit(&reader.stream);
    perf_metadata_deinit(&reader.metadata);
    return error;
}
