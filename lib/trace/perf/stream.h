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

/* The bytes that come next and need no reading or unpacking; they may end inside a record. The
 * caller may take whole samples from them, and skip those. */
struct cursor perf_stream_at_hand(const struct perf_stream *stream);
void perf_stream_skip(struct perf_stream *stream, size_t size);

/* Whether the bytes begin with a whole sample. */
static inline bool perf_peek_sample(struct cursor bytes, struct cursor *body)
{
    struct perf_event_header header;
    if (UNLIKELY(cursor_left(&bytes) < sizeof header))
        return false;
    memcpy(&header, bytes.at, sizeof header);
    if (UNLIKELY(header.type != PERF_RECORD_SAMPLE || header.size < sizeof header ||
                 header.size > cursor_left(&bytes)))
        return false;
    *body = (struct cursor){bytes.at + sizeof header, bytes.at + header.size, false};
    return true;
}
