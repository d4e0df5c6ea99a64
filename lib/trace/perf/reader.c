#include "trace/perf/reader.h"

#include "arch/arch.h"
#include "trace/perf/directory.h"
#include "trace/perf/header.h"

#include <inttypes.h>

static void warn_of_settings(const struct perf_decoder *decoder)
{
    bool overwrites = false;
    bool lacks_time = false;
    ARRAY_FOR_EACH(event, &decoder->metadata.events) {
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        overwrites |= event->attr.write_backward;
        lacks_time |= !(event->attr.sample_type & PERF_SAMPLE_TIME);
    }
    decoder->trace->facts->has_uncounted_loss |= overwrites;
    if (overwrites)
        warnings_add(decoder->trace->warnings,
                     "it was recorded with --overwrite, which drops old events uncounted; a "
                     "dropped free shows as a leak");
    if (lacks_time)
        warnings_add(decoder->trace->warnings,
                     "some events have no times, so those of different CPUs cannot be put in "
                     "order; record with -T");
}

static void warn_of_oddities(const struct perf_decoder *decoder)
{
    struct warnings *warnings = decoder->trace->warnings;
    decoder->trace->facts->has_uncounted_loss |=
        decoder->unreadable.count > 0 || decoder->was_throttled;
    trace_warn_of_tally(decoder->trace, decoder->unreadable, "damaged records were skipped",
                        "; a skipped free shows as a leak");
    if (decoder->sorter.late_samples > 0)
        warnings_add(warnings,
                     "events came too late to be put in time order (%" PRIu64
                     "); some calls may be paired wrongly",
                     decoder->sorter.late_samples);
    if (decoder->was_throttled)
        warnings_add(
            warnings,
            "the kernel throttled the recording, so an unknown number of events is missing");
    if (decoder->metadata.foreign_processor[0])
        warnings_add(warnings,
                     "it was recorded on %s, whose registers perf-leak does not know"
                     ": the counts hold, but stack snapshots are not unwound",
                     decoder->metadata.foreign_processor);
    if (decoder->defers_chains)
        warnings_add(warnings, "the call chains were deferred, and only each allocator's caller is "
                               "shown; record without `defer`");
}

static struct error *finish(struct perf_decoder *decoder)
{
    struct trace_facts *facts = decoder->trace->facts;
    sorter_release_up_to(&decoder->sorter, UINT64_MAX);
    relay_drain(&decoder->trace->relay);
    memcpy(facts->foreign_processor, decoder->metadata.foreign_processor, PROCESSOR_NAME_SIZE);
    warn_of_settings(decoder);
    warn_of_oddities(decoder);

    for (size_t i = 0; i < decoder->metadata.events.count; i++) {
        struct perf_event *event = &decoder->metadata.events.items[i];
        TRY(perf_decoder_select(decoder, event));
        facts->events.items[i].lost = event->lost;
    }
    /* Both kinds of record tell of the same loss, but only the second has what was lost last. */
    facts->lost = MAX(decoder->lost_in_rings, decoder->lost_by_events);
    facts->loss_is_attributed = decoder->lost_by_events >= decoder->lost_in_rings;
    return NULL;
}

static struct error *read_records(struct perf_decoder *decoder, const struct perf_layout *layout)
{
    struct trace_reader *trace = decoder->trace;
    CLEANUP(perf_stream_deinit)
    struct perf_stream stream = {.input = &trace->input, .data_end = layout->data_end};
    TRY(perf_decode(decoder, &stream, UINT64_MAX));
    if (!stream.damage && decoder->metadata.is_directory)
        TRY(perf_decode_directory(decoder));
    if (trace->facts->truncated || (!stream.damage && !layout->is_cut && !trace->input.damage))
        return NULL;

    sorter_release_up_to(&decoder->sorter, UINT64_MAX);
    if (stream.damage)
        return trace_report_cut(trace, "the record at byte %" PRIu64 " %s", stream.offset,
                                stream.damage);
    if (layout->is_cut)
        return trace_report_cut(
            trace, "the table of build ids and other facts at byte %" PRIu64 " is cut short",
            layout->data_end);
    return NULL;
}

/* The kernel never gives out an event id twice, so the ids tell recordings apart. */
static bool is_same_recording(const struct perf_metadata *a, const struct perf_metadata *b)
{
    return a->events.count == b->events.count && a->ids.numbers.count > 0 &&
           b->ids.numbers.count > 0 && a->ids.numbers.items[0] == b->ids.numbers.items[0];
}

/* The pieces of `perf record --switch-output` each repeat the header. */
static struct error *read_later_piece(struct perf_decoder *decoder)
{
    struct perf_layout layout;
    CLEANUP(perf_metadata_deinit) struct perf_metadata repeated = {0};
    TRY(perf_read_header(&decoder->trace->input, &repeated, &layout));
    if (!is_same_recording(&decoder->metadata, &repeated))
        return error_new("it is not from the same recording as the piece before it; only the "
                         "pieces of one `perf record --switch-output` can be joined");
    perf_metadata_copy_build_ids(&decoder->metadata, &repeated);

    nanoseconds previous = decoder->first_sample_time;
    uint64_t late_before = decoder->sorter.late_samples;
    decoder->piece_start = decoder->sorter.newest;
    decoder->first_sample_time = 0;
    TRY(read_records(decoder, &layout));

    /* Pieces overlap by up to a round, which the sorter absorbs. */
    nanoseconds first = decoder->first_sample_time;
    bool came_late = decoder->sorter.late_samples > late_before;
    if (first != 0 && (first == previous || (first < previous && came_late)))
        return refuse_piece_out_of_order();
    decoder->first_sample_time = MAX(first, previous);
    return NULL;
}

struct error *read_perf_data(struct trace_reader *trace)
{
    trace->facts->has_pids = true;
    trace->facts->loss_is_known = true;

    CLEANUP(perf_decoder_deinit) struct perf_decoder decoder;
    perf_decoder_init(&decoder, trace);
    struct perf_layout layout;
    TRY(perf_read_header(&trace->input, &decoder.metadata, &layout));
    TRY(read_records(&decoder, &layout));
    for (;;) {
        bool found;
        TRY(trace_next_piece(trace, &found));
        if (!found)
            return finish(&decoder);
        TRY(read_later_piece(&decoder));
    }
}
