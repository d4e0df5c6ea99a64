/* Cuts the data of perf.data into records, unpacking those that `perf record -z` compressed. */
#pragma once

#include "base/cursor.h"
#include "trace/input.h"
#include "trace/perf_format.h"

struct ZSTD_DCtx_s;

struct perf_stream {
    struct input *input;
    uint64_t data_end; /* UINT64_MAX to read until the input ends */

    uint64_t offset;    /* of the current record, or of the compressed one that holds it */
    const char *damage; /* why the records ended early, as in "the record ... is cut short" */

    /* All compressed records form one zstd stream, and the records inside span them. */
    struct ZSTD_DCtx_s *zstd;
    struct cursor packed;
    bool may_unpack_more;
    byte_array unpacked;
    size_t unpacked_at;
};

/* Valid until the next call. For TRACING_DATA the body is the data that follows the record. */
struct raw_record {
    struct perf_event_header header;
    struct cursor body;
};

/* Set the first two members and leave the rest zero. Returns false at the end or at damage. */
bool perf_stream_next(struct perf_stream *stream, struct raw_record *record);
void perf_stream_deinit(struct perf_stream *stream);
