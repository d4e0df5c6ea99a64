/* Cuts the data of perf.data into records, unpacking those that `perf record -z` compressed. */
#pragma once

#include "base/cursor.h"
#include "trace/io/input.h"
#include "trace/perf/format.h"

struct perf_stream {
    struct byte_input *input;
    uint64_t data_end; /* UINT64_MAX to read until the input ends */

    uint64_t offset; /* of the current record, or of the compressed one that holds it */
    bool has_ended;
    const char *damage; /* why the records ended early, as in "the record ... is cut short" */

    /* All compressed records form one zstd stream, and the records inside span them. */
    struct codec *zstd;
    struct cursor packed;
    bool may_unpack_more;
    byte_array unpacked;
    size_t unpacked_at;
    uint64_t unpacked_total;
};

/* Valid until the next call. For TRACING_DATA the body is the data that follows the record. */
struct raw_record {
    struct perf_event_header header;
    struct cursor body;
};

/* Set the first two members and leave the rest zero. Returns false at the end or at damage. */
bool perf_stream_next(struct perf_stream *stream, struct raw_record *record);
void perf_stream_deinit(struct perf_stream *stream);

/* A shortcut for nearly every record: takes the next one if it is a plain sample that is at hand.
 */
static inline bool perf_stream_take_sample(struct perf_stream *stream, struct cursor *body)
{
    struct byte_input *input = stream->input;
    struct perf_event_header header;
    size_t available = (size_t)(input->end - input->at);
    if (stream->zstd || available < sizeof header)
        return false;
    memcpy(&header, input->at, sizeof header);
    uint64_t offset = input_offset(input);
    if (header.type != PERF_RECORD_SAMPLE || header.size < sizeof header ||
        header.size > available || offset + header.size > stream->data_end)
        return false;
    stream->offset = offset;
    *body = (struct cursor){input->at + sizeof header, input->at + header.size, false};
    input->at += header.size;
    return true;
}
