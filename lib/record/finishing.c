#include "record/finishing.h"

#include "plan/coverage.h"
#include "record/output/build_id_cache.h"
#include "record/sampling/sampler.h"

static void drain_fully(struct recorder *recorder)
{
    while (!drain(recorder, UINT64_MAX))
        sink_wait_while_behind(&recorder->sink);
}

/* A loss at the very end has no later record to report it. */
static void collect_last_losses(struct recorder *recorder)
{
    struct transcriber *transcriber = &recorder->transcriber;
    const struct event_set *events = &recorder->attachment.events;
    if (events->lacks_loss_counts) {
        rings_flush_losses(&recorder->rings);
        drain_fully(recorder);
        return;
    }
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        uint64_t reported = transcriber->lost[lane] - transcriber->dropped[lane];
        if (events->losses[lane] > reported)
            transcribe_loss(transcriber, lane, transcriber->stop, events->losses[lane] - reported);
    }
}

static void report_last_gaps(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct transcriber *transcriber = &recorder->transcriber;
    if (warn_of_unprobed_allocators(recording->target, recording->plan,
                                    &transcriber->unwinder.modules, &recording->warnings))
        write_gap(recorder, GAP_UNPROBED_ALLOCATOR, transcriber->stop);
    sampler_report(recorder);
    if (recorder->lacks_memory)
        write_gap(recorder, GAP_MEMORY_RAN_OUT, transcriber->stop);
    if (recorder->newcomers.has_left_out || recording->target->left_out.count > 0)
        write_gap(recorder, GAP_PROCESS_LEFT_OUT, transcriber->stop);
    if (recording->target_has_ended) {
        look_for_end(recorder); /* by now its status may be known */
        perf_write_own(&transcriber->writer, OWN_ENDING, recorder->attachment.pid,
                       transcriber->stop, recording->target_status);
    } else if (recorder->tasks_ended) {
        warnings_add(&recording->warnings,
                     "the kernel ended the tracing of process %d, as it does at the exec of a "
                     "setuid program; attach again with --pid",
                     recorder->attachment.pid);
        write_gap(recorder, GAP_TRACING_ENDED, transcriber->stop);
    }
}

/* The rest of the recording is written by now, so it survives whatever happens here. */
static void write_scans(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct perf_writer *writer = &recorder->transcriber.writer;
    sink_end_tap(&recorder->sink);
    if (sink_state(&recorder->sink) == SINK_FAILED)
        return;
    AUTO_FREE byte_array scans = {0};
    recording->scan =
        closing_scan_finish(&recorder->scan, writer->samples, &scans, &recording->warnings);
    if (recording->observer.scanned)
        recording->observer.scanned(recording, &scans);
    perf_write_scans(writer, &scans);
    sink_submit(&recorder->sink, &writer->bytes);
}

struct error *finish_output(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct transcriber *transcriber = &recorder->transcriber;
    if (recording->has_started) {
        drain_fully(recorder);
        collect_last_losses(recorder);
        report_last_gaps(recorder);
        sink_submit(&recorder->sink, &transcriber->writer.bytes);
        update_progress(recorder, transcriber->stop);
    }
    rings_close(&recorder->rings);
    if (!recorder->has_sink)
        return NULL;
    if (recording->options.output)
        cache_modules_of_stacks(&transcriber->unwinder.stacks, &transcriber->unwinder.modules,
                                &recording->warnings);
    if (recorder->has_scan && recording->has_started)
        write_scans(recorder);

    struct error *error = sink_close(&recorder->sink);
    struct recording_progress *progress = &recording->progress;
    progress->bytes_written = recorder->sink.bytes_written;
    progress->unwritten_events = progress->events - recorder->sink.samples_written;
    progress->events = recorder->sink.samples_written;
    return error;
}
