/* Turns the records of perf.data into `struct record`, and passes them through the sorter to the
 * relay. */
#pragma once

#include "trace/perf/metadata.h"
#include "trace/perf/stream.h"
#include "trace/reader.h"
#include "trace/sorter.h"

struct perf_decoder {
    struct trace_reader *trace;
    struct perf_metadata metadata;
    struct sorter sorter;
    int sample_id_index; /* -1 until it is known */

    nanoseconds piece_start;       /* stands in for the time of records that perf made up */
    nanoseconds first_sample_time; /* in the file's order, since it was last set to 0 */

    uint64_t lost_in_rings, lost_by_events;
    struct tally unreadable;
    bool was_throttled, defers_chains;
};

void perf_decoder_init(struct perf_decoder *decoder, struct trace_reader *trace);
void perf_decoder_deinit(struct perf_decoder *decoder);

/* Decodes up to `count` records; fewer only if the stream ends, which sets its `has_ended`. */
struct error *perf_decode(struct perf_decoder *decoder, struct perf_stream *stream, uint64_t count)
    MUST_CHECK;

/* Shows the event to the consumer, unless it has been shown. */
struct error *perf_decoder_select(struct perf_decoder *decoder, struct perf_event *event)
    MUST_CHECK;
