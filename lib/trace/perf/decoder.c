#include "trace/perf/decoder.h"

#include <inttypes.h>

#define REORDER_WINDOW (512 * MIB)

/* These would fill the reorder window, so they wait in the file. */
#define LARGE_SNAPSHOT (2 * KIB)

static void release(void *relay, struct records records)
{
    relay_send(relay, records);
}

void perf_decoder_init(struct perf_decoder *decoder, struct trace_reader *trace)
{
    *decoder = (struct perf_decoder){
        .trace = trace,
        .sorter = {.release = release, .context = &trace->relay, .window_limit = REORDER_WINDOW},
        .sample_id_index = -1,
    };
}

void perf_decoder_deinit(struct perf_decoder *decoder)
{
    sorter_deinit(&decoder->sorter);
    perf_metadata_deinit(&decoder->metadata);
}

static uint16_t index_of(const struct perf_decoder *decoder, const struct perf_event *event)
{
    return (uint16_t)(event - decoder->metadata.events.items);
}

struct error *perf_decoder_select(struct perf_decoder *decoder, struct perf_event *event)
{
    if (event->is_selected)
        return NULL;
    relay_drain(&decoder->trace->relay);
    const struct trace_consumer *consumer = decoder->trace->relay.consumer;
    struct trace_facts *facts = decoder->trace->facts;
    uint16_t index = index_of(decoder, event);
    struct event_type *type = ARRAY_AT_GROWING(&facts->events, index);
    struct raw_field places[TRACE_MAX_FIELDS];

    facts->arch = decoder->metadata.arch ?: facts->arch;
    facts->page_size = perf_metadata_page_size(&decoder->metadata);
    TRY(perf_metadata_describe(&decoder->metadata, event, type, places));
    TRY(consumer->select(consumer->context, index, type, &event->selection));
    for (unsigned i = 0; i < event->selection.count; i++)
        event->fields[i] = places[event->selection.fields[i]];
    event->is_selected = true;
    event->plain = perf_plain_layout_of(&event->attr);
    facts->has_times |= (event->attr.sample_type & PERF_SAMPLE_TIME) != 0;
    return NULL;
}

static inline struct perf_event *event_of_sample(struct perf_decoder *decoder, struct cursor body)
{
    struct perf_metadata *metadata = &decoder->metadata;
    if (metadata->events.count <= 1)
        return metadata->events.items;
    if (UNLIKELY(decoder->sample_id_index < 0))
        decoder->sample_id_index = perf_sample_id_index(&metadata->events.items[0].attr);
    return perf_metadata_find_event(
        metadata, cursor_u64_at(body, (size_t)decoder->sample_id_index * sizeof(uint64_t)));
}

/* Records that perf makes up itself carry no known id, and the first event's layout. */
static struct perf_event *event_of_sideband(struct perf_decoder *decoder, struct cursor body)
{
    struct perf_event *first = decoder->metadata.events.items;
    int from_end = first ? perf_trailer_id_index(&first->attr) : -1;
    if (from_end < 0)
        return first;
    uint64_t id =
        cursor_u64_at(body, (cursor_left(&body) / sizeof id - 1 - (size_t)from_end) * sizeof id);
    return perf_metadata_find_event(&decoder->metadata, id) ?: first;
}

static inline bool read_field(struct cursor raw, struct raw_field field, uint64_t *value)
{
    if (UNLIKELY((size_t)field.offset + field.size > cursor_left(&raw)))
        return false;
    const unsigned char *bytes = raw.at + field.offset;
    if (field.size == sizeof *value) {
        memcpy(value, bytes, sizeof *value);
        return true;
    }
    *value = field.is_signed && bytes[field.size - 1] >> 7 ? UINT64_MAX : 0;
    memcpy(value, bytes, field.size);
    return true;
}

static void append(struct record *record, const void *bytes, size_t size)
{
    memcpy((unsigned char *)record->words + record->size, bytes, size);
    record->size += (uint32_t)size;
}

static void append_snapshot(struct perf_decoder *decoder, struct record *record,
                            struct snapshot_header header, struct cursor registers,
                            struct cursor stack)
{
    struct trace_reader *trace = decoder->trace;
    append(record, &header, sizeof header);
    append(record, registers.at, cursor_left(&registers));
    struct file_range range = {.size = cursor_left(&stack)};
    bool stays_open = trace->pieces_opened == trace->source->path_count;
    if (range.size >= LARGE_SNAPSHOT && stays_open &&
        input_can_reread(&trace->input, stack.at, &range.offset)) {
        record->stack_form = STACK_SNAPSHOT_IN_FILE;
        trace->relay.has_snapshots_in_file = true;
        append(record, &range, sizeof range);
    } else {
        record->stack_form = STACK_SNAPSHOT;
        append(record, stack.at, range.size);
    }
}

static inline void append_address(struct record *record, uint64_t address)
{
    record->stack_form = STACK_ADDRESS;
    append(record, &address, sizeof address);
}

static ALWAYS_INLINE void append_stack(struct perf_decoder *decoder, struct record *record,
                                       const struct perf_event_attr *attr,
                                       const struct perf_sample *sample)
{
    struct cursor chain = perf_user_chain(sample->chain);
    if (cursor_left(&sample->registers) > 0 && cursor_left(&sample->stack) > 0 &&
        !decoder->metadata.foreign_processor[0]) {
        append_snapshot(decoder, record,
                        (struct snapshot_header){attr->sample_regs_user, sample->stack_is_full},
                        sample->registers, sample->stack);
    } else if (cursor_left(&chain) > 0) {
        record->stack_form = STACK_CHAIN;
        append(record, chain.at, cursor_left(&chain));
    } else if (sample->address != 0) {
        append_address(record, sample->address);
    }
}

/* Inlined into both its callers, so that a plain sample never leaves the registers. */
static ALWAYS_INLINE bool add_sample(struct perf_decoder *decoder, const struct perf_event *event,
                                     struct perf_sample sample, size_t size)
{
    unsigned count = event->selection.count;
    struct record *record = sorter_reserve(&decoder->sorter, (count + 1) * sizeof(uint64_t) + size);
    *record = (struct record){
        .time = sample.time,
        .pid = sample.pid,
        .tid = sample.tid,
        .size = (uint32_t)(count * sizeof(uint64_t)),
        .event = index_of(decoder, event),
        .kind = RECORD_SAMPLE,
        .value_count = count & 0xf,
    };
    for (unsigned i = 0; i < count; i++)
        if (UNLIKELY(!read_field(sample.raw, event->fields[i], &record->words[i])))
            return false;
    if (event->selection.stack)
        append_stack(decoder, record, &event->attr, &sample);
    else if (event->selection.address)
        append_address(record, sample.address);
    if (UNLIKELY(decoder->first_sample_time == 0))
        decoder->first_sample_time = sample.time;
    sorter_commit(&decoder->sorter, record);
    return true;
}

static bool parse_and_add(struct perf_decoder *decoder, const struct perf_event *event,
                          struct cursor body)
{
    struct perf_sample sample;
    return perf_parse_sample(&event->attr, cursor_over(body.at, cursor_left(&body)), &sample) &&
           add_sample(decoder, event, sample, cursor_left(&body));
}

/* A shortcut for nearly every record. It takes up to `count` plain samples, and returns how many.
 * It stops at anything else, and at damage, without judging it. */
static uint64_t add_plain_samples(struct perf_decoder *decoder, struct perf_stream *stream,
                                  uint64_t count)
{
    struct cursor rest = perf_stream_at_hand(stream);
    const unsigned char *start = rest.at;
    uint64_t added = 0;
    for (struct cursor body; added < count && perf_peek_sample(rest, &body); added++) {
        const struct perf_event *event = event_of_sample(decoder, body);
        struct perf_sample sample;
        if (UNLIKELY(!event || !event->plain.applies ||
                     !perf_parse_plain_sample(&event->plain, body, &sample) ||
                     !add_sample(decoder, event, sample, cursor_left(&body))))
            break;
        rest.at = body.end;
    }
    perf_stream_skip(stream, (size_t)(rest.at - start));
    return added;
}

static struct error *handle_sample(struct perf_decoder *decoder, struct cursor body,
                                   uint64_t offset)
{
    struct perf_event *event = event_of_sample(decoder, body);
    if (UNLIKELY(event && !event->is_selected))
        TRY(perf_decoder_select(decoder, event));
    if (UNLIKELY(!event || !parse_and_add(decoder, event, body)))
        tally_add(&decoder->unreadable, offset);
    return NULL;
}

static bool decode_mapping(const struct perf_decoder *decoder, const struct raw_record *raw,
                           struct record *record)
{
    struct perf_mapping mapping;
    if (!perf_parse_mapping(&raw->header, raw->body, &mapping) || !mapping.is_user_code)
        return false;
    if (mapping.build_id.size == 0)
        mapping.build_id = perf_metadata_find_build_id(&decoder->metadata, mapping.path);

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
static bool decode_sideband(struct perf_decoder *decoder, struct perf_event *event,
                            struct raw_record *raw, struct record *record)
{
    switch (raw->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_mapping(decoder, raw, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return decode_task(raw, record);
    case PERF_RECORD_COMM:
        return decode_comm(raw, record);
    case PERF_RECORD_LOST:
        decoder->lost_in_rings =
            saturating_add(decoder->lost_in_rings, cursor_u64_at(raw->body, sizeof(uint64_t)));
        record->kind = RECORD_LOST;
        return true;
    default:
        if (!(raw->header.misc & PERF_MISC_LOST_TO_FILTER)) {
            event->lost = saturating_add(event->lost, cursor_u64_at(raw->body, 0));
            decoder->lost_by_events =
                saturating_add(decoder->lost_by_events, cursor_u64_at(raw->body, 0));
        }
        return false;
    }
}

static void handle_sideband(struct perf_decoder *decoder, struct raw_record *raw, uint64_t offset)
{
    struct perf_event *event = event_of_sideband(decoder, raw->body);
    struct perf_sample trailer;
    if (!event || !perf_take_trailer(&event->attr, &raw->body, &trailer)) {
        tally_add(&decoder->unreadable, offset);
        return;
    }
    struct record *record =
        sorter_reserve(&decoder->sorter, sizeof(struct map_record) + raw->header.size);
    *record = (struct record){.time = trailer.time ?: decoder->piece_start};
    if (decode_sideband(decoder, event, raw, record)) {
        relay_preview(&decoder->trace->relay, record);
        sorter_commit(&decoder->sorter, record);
    } else if (raw->body.overrun) {
        tally_add(&decoder->unreadable, offset);
    }
}

/* A piece that is left out makes the rest fail their own checks. */
static void take_piece_of_scan(struct perf_decoder *decoder, struct cursor body)
{
    cursor_skip(&body, 2 * sizeof(uint64_t));
    struct cursor piece = cursor_slice(&body, cursor_u64(&body));
    ARRAY_APPEND(&decoder->trace->facts->scans, piece.at, cursor_left(&piece));
}

static struct error *handle_other(struct perf_decoder *decoder, struct raw_record *raw,
                                  uint64_t offset)
{
    switch (raw->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_COMM:
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        handle_sideband(decoder, raw, offset);
        return NULL;
    case PERF_TYPE_FINISHED_ROUND:
        sorter_finish_round(&decoder->sorter);
        relay_end_round(&decoder->trace->relay);
        return NULL;
    case PERF_RECORD_THROTTLE:
        decoder->was_throttled = true;
        return NULL;
    case PERF_TYPE_CALLCHAIN_DEFERRED:
        decoder->defers_chains = true;
        return NULL;
    default:
        if (raw->header.type == PERF_TYPE_EVENT_UPDATE &&
            cursor_u64_at(raw->body, 0) == PERF_UPDATE_SCAN)
            take_piece_of_scan(decoder, raw->body);
        return error_wrap(perf_metadata_add_record(&decoder->metadata, raw->header, raw->body),
                          "record at byte %" PRIu64, offset);
    }
}

struct error *perf_decode(struct perf_decoder *decoder, struct perf_stream *stream, uint64_t count)
{
    for (struct raw_record raw; count > 0; count--) {
        count -= add_plain_samples(decoder, stream, count - 1);
        if (!perf_stream_next(stream, &raw))
            break;
        if (raw.header.type == PERF_RECORD_SAMPLE)
            TRY(handle_sample(decoder, raw.body, stream->offset));
        else
            TRY(handle_other(decoder, &raw, stream->offset));
    }
    return NULL;
}
