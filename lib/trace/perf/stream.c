#include "trace/perf/stream.h"

#include "trace/io/codec.h"

#include <ctype.h>

#define UNPACKED_SIZE (256 * KIB)
#define HEADER_SIZE sizeof(struct perf_event_header)

static const char cut_short[] = "is cut short";
static const char damaged[] = "is damaged";

static bool stop(struct perf_stream *stream, const char *damage)
{
    stream->damage = damage;
    stream->has_ended = true;
    return false;
}

static bool is_plausible(const struct perf_event_header *header)
{
    return header->size >= HEADER_SIZE && header->type > 0 && header->type < PERF_TYPE_LIMIT;
}

static bool unpack_more(struct perf_stream *stream)
{
    byte_array *unpacked = &stream->unpacked;
    ARRAY_SPLICE(unpacked, 0, stream->unpacked_at, 0);
    ARRAY_RESERVE(unpacked, UNPACKED_SIZE);
    stream->unpacked_at = 0;

    struct codec_output out = {unpacked->items + unpacked->count, unpacked->items + UNPACKED_SIZE};
    if (stream->zstd->step(stream->zstd, &stream->packed, &out) >= CODEC_DAMAGED)
        return stop(stream, "holds damaged compressed data");
    stream->unpacked_total += (size_t)(out.at - unpacked->items) - unpacked->count;
    if (codec_expands_too_far(input_offset(stream->input), stream->unpacked_total))
        return stop(stream, "expands further than any trace does");
    unpacked->count = (size_t)(out.at - unpacked->items);
    stream->may_unpack_more = cursor_left(&stream->packed) > 0 || out.at == out.end;
    return true;
}

/* False when more compressed records are needed, and at damage. */
static bool next_unpacked(struct perf_stream *stream, struct raw_record *record)
{
    do {
        size_t available = stream->unpacked.count - stream->unpacked_at;
        if (available < HEADER_SIZE)
            continue;
        const unsigned char *at = stream->unpacked.items + stream->unpacked_at;
        memcpy(&record->header, at, HEADER_SIZE);
        if (!is_plausible(&record->header) || record->header.type == PERF_TYPE_TRACING_DATA)
            return stop(stream, "holds a damaged record");
        if (record->header.size <= available) {
            record->body = cursor_over(at + HEADER_SIZE, record->header.size - HEADER_SIZE);
            stream->unpacked_at += record->header.size;
            return true;
        }
    } while (stream->may_unpack_more && unpack_more(stream));
    return false;
}

static bool start_unpacking(struct perf_stream *stream, struct raw_record *record)
{
    if (!stream->zstd)
        stream->zstd = codec_create_zstd();
    stream->packed = record->body;
    if (record->header.type == PERF_TYPE_COMPRESSED2)
        stream->packed = cursor_slice(&record->body, cursor_u64(&record->body));
    stream->may_unpack_more = true;
    return !record->body.overrun || stop(stream, damaged);
}

/* `perf record -o - > FILE 2>&1` leaves perf's closing words after the last record. */
static bool rest_is_text(struct byte_input *input)
{
    size_t size = input_fill(input, PERF_MAX_RECORD_SIZE);
    for (size_t i = 0; i < size; i++)
        if (!isprint(input->at[i]) && !isspace(input->at[i]))
            return false;
    return size >= HEADER_SIZE && size < PERF_MAX_RECORD_SIZE;
}

static bool stop_at_end(struct perf_stream *stream, const char *damage)
{
    bool is_pipe_form = stream->data_end == UINT64_MAX;
    bool is_end =
        stream->offset >= stream->data_end ||
        (is_pipe_form && (input_fill(stream->input, 1) == 0 || rest_is_text(stream->input)));
    if (!is_end)
        return stop(stream, damage);
    return stop(stream, stream->unpacked_at < stream->unpacked.count ? cut_short : NULL);
}

static bool next_stored(struct perf_stream *stream, struct raw_record *record)
{
    struct byte_input *input = stream->input;
    stream->offset = input_offset(input);
    if (UNLIKELY(stream->offset >= stream->data_end ||
                 input_fill(input, HEADER_SIZE) < HEADER_SIZE))
        return stop_at_end(stream, cut_short);
    memcpy(&record->header, input->at, HEADER_SIZE);
    size_t size = record->header.size;
    if (UNLIKELY(!is_plausible(&record->header)))
        return stop_at_end(stream, damaged);
    if (UNLIKELY(input_fill(input, size) < size))
        return stop(stream, cut_short);
    if (UNLIKELY(size > stream->data_end - stream->offset))
        return stop(stream, damaged);

    record->body = cursor_over(input->at + HEADER_SIZE, size - HEADER_SIZE);
    input->at += size;
    return true;
}

static bool take_tracing_data(struct perf_stream *stream, struct raw_record *record)
{
    size_t size = cursor_u32(&record->body);
    if (size > PERF_MAX_SECTION_SIZE)
        return stop(stream, damaged);
    if (input_fill(stream->input, size) < size)
        return stop(stream, cut_short);
    record->body = cursor_over(stream->input->at, size);
    stream->input->at += size;
    return true;
}

bool perf_stream_next(struct perf_stream *stream, struct raw_record *record)
{
    for (;;) {
        if (stream->zstd && next_unpacked(stream, record))
            return true;
        if (stream->damage || !next_stored(stream, record))
            return false;

        uint32_t type = record->header.type;
        if (type == PERF_TYPE_TRACING_DATA)
            return take_tracing_data(stream, record);
        if (type == PERF_TYPE_AUXTRACE) {
            if (!input_skip(stream->input, cursor_u64(&record->body)))
                return stop(stream, cut_short);
        } else if (type != PERF_TYPE_COMPRESSED && type != PERF_TYPE_COMPRESSED2) {
            return true;
        } else if (!start_unpacking(stream, record)) {
            return false;
        }
    }
}

struct cursor perf_stream_at_hand(const struct perf_stream *stream)
{
    if (stream->zstd) {
        struct cursor unpacked = cursor_over(stream->unpacked.items, stream->unpacked.count);
        cursor_skip(&unpacked, stream->unpacked_at);
        return unpacked;
    }
    const struct byte_input *input = stream->input;
    uint64_t left = stream->data_end - MIN(input_offset(input), stream->data_end);
    return cursor_over(input->at, MIN((size_t)(input->end - input->at), left));
}

void perf_stream_skip(struct perf_stream *stream, size_t size)
{
    if (stream->zstd)
        stream->unpacked_at += size;
    else
        stream->input->at += size;
}

void perf_stream_deinit(struct perf_stream *stream)
{
    codec_destroy(stream->zstd);
    ARRAY_FREE(&stream->unpacked);
}
