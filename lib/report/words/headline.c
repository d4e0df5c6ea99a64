/* The top of the first screen: whether to trust the trace, and what is growing. */
#include "base/io/ending.h"
#include "base/text.h"
#include "findings/findings.h"
#include "findings/growth.h"

#include <math.h>

#define SHORT_ACTIVITY (500 * MILLISECOND)

static void describe_processes(const struct findings *findings, char **line)
{
    size_t count = findings->ledger->processes.count;
    const struct process *first =
        count > 0 ? replay_find_process(findings->replay, findings->ledger->processes.items[0])
                  : NULL;
    if (!first)
        return;
    AUTO_FREE char *name = text_printable(first->name);
    must_append(line, "", "%s (%d)", name, first->pid ?: first->first_tid);
    if (count > 1)
        must_append(line, " ", "and %zu more process%s", count - 1, count > 2 ? "es" : "");
}

static char *describe_trust(const struct findings *findings)
{
    const struct trace_facts *trace = &findings->replay->trace;
    char *line = NULL;
    describe_processes(findings, &line);
    if (findings->resource != findings->replay->heap) {
        AUTO_FREE char *name = text_printable(findings->resource->name);
        must_append(&line, "  ", "resource %s", name);
    }
    if (trace->has_times)
        must_append(&line, "  ", "%s", format_duration(replay_duration(findings->replay)).text);
    must_append(&line, "  ", "%s event%s", format_count(trace->samples).text,
                plural(trace->samples));
    if (trace->lost > 0)
        must_append(&line, ", ", "%s LOST", format_count(trace->lost).text);
    else
        must_append(&line, ", ", "%s", trace->loss_is_known ? "none lost" : "loss unknown");
    if (trace->truncated)
        must_append(&line, ", ", "CUT SHORT");
    if (replay_is_incomplete(findings->replay))
        must_append(&line, ", ", "INCOMPLETE");
    must_append(&line, ", ", "%.0f%% of stacks complete",
                floor(100 * findings_complete_share(findings)));
    return line;
}

static char *describe_leaks(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    size_t leaks = growth->sites[VERDICT_LEAK];
    AUTO_FREE char *details = NULL;
    if (!isnan(growth->bytes_per_cycle))
        must_append(&details, ", ", "%s a cycle",
                    findings_amount(findings, growth->bytes_per_cycle).text);
    if (growth->rss_share > 1.05)
        must_append(&details, ", ", "more than RSS grew");
    else if (!isnan(growth->rss_share))
        must_append(&details, ", ", "%.0f%% of RSS growth", 100 * fmin(growth->rss_share, 1));
    return must_format("Leaking %s from %s site%s%s%s.",
                       findings_rate(findings, growth->bytes_per_second).text,
                       format_count(leaks).text, plural(leaks), details ? ": " : "", details ?: "");
}

/* Whether a site grows, or may, without being called a leak. */
static bool has_suspects(const struct findings *findings)
{
    ARRAY_FOR_EACH(row, &findings->sites)
        if (row->verdict == VERDICT_UNDECIDED && row->judgement.reason != REASON_TOO_FEW &&
            row->judgement.reason != REASON_TOO_RECENT)
            return true;
    return false;
}

static const char *is_or_are(const struct findings *findings, uint64_t amount)
{
    return findings->resource->has_sizes || amount == 1 ? "is" : "are";
}

static char *describe_answer(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    bool leaks = growth->sites[VERDICT_LEAK] > 0;
    if (findings->sites.count == 0)
        return must_format("Nothing grows: %s.", findings->ledger->totals.suppressed.blocks > 0
                                                     ? "all that is unfreed is suppressed"
                                                     : "nothing is left unfreed");
    if (!findings->replay->trace.has_times)
        return must_strdup("The trace has no times, so growth cannot be judged.");

    char *answer =
        leaks ? describe_leaks(findings)
              : must_strdup(has_suspects(findings) ? "No leak is certain." : "Nothing grows.");
    uint64_t level = growth->held[VERDICT_BOUNDED].bytes + growth->held[VERDICT_ONE_OFF].bytes;
    if (level > 0)
        must_append(&answer, " ", "%s%s %s held but not growing.",
                    findings_amount(findings, (double)level).text, leaks ? " more" : "",
                    is_or_are(findings, level));
    size_t undecided = growth->sites[VERDICT_UNDECIDED];
    uint64_t open = growth->held[VERDICT_UNDECIDED].bytes;
    if (undecided > 0)
        must_append(&answer, " ", "%s at %s site%s %s undecided.",
                    findings_amount(findings, (double)open).text, format_count(undecided).text,
                    plural(undecided), is_or_are(findings, open));
    return answer;
}

static char *note_window(const struct findings *findings)
{
    const struct replay *replay = findings->replay;
    if (!replay_has_window(replay))
        return NULL;
    char *note = must_strdup("Showing what was");
    if (replay->options.filter.from > 0)
        must_append(&note, " ", "allocated from %s on and still",
                    format_duration(replay->options.filter.from).text);
    must_append(&note, " ", "held at %s%s.",
                replay->options.window_end == WINDOW_TO_PEAK ? "the peak, at " : "",
                format_duration(replay->now).text);
    return note;
}

/* A command that ran to its end is no news. */
static char *note_ending(const struct findings *findings)
{
    const struct replay *replay = findings->replay;
    if (!replay->target_has_ended || (replay->saw_start && replay->target_status == 0))
        return NULL;
    AUTO_FREE char *ending = describe_ending(replay->target_status);
    return must_format("The process %s during the recording.", ending);
}

static char *note_loss(const struct findings *findings)
{
    size_t count = 0;
    ARRAY_FOR_EACH(row, &findings->sites)
        count += row->judgement.reason == REASON_LOSS;
    if (count == 0)
        return NULL;
    return must_format("%s site%s, but missing frees could explain it: record again, with a larger "
                       "buffer or less load.",
                       format_count(count).text, count == 1 ? " grows" : "s grow");
}

static char *note_hoard(const struct findings *findings)
{
    uint64_t freed =
        findings->replay->options.window_end == WINDOW_TO_END ? freed_at_the_end(findings) : 0;
    if (freed == 0)
        return NULL;
    return must_format("The program released %s on its way out; --to peak shows what it held.",
                       findings_amount(findings, (double)freed).text);
}

static char *note_short_activity(const struct findings *findings)
{
    const struct activity *activity = &findings->ledger->activity;
    if (findings->growth.sites[VERDICT_LEAK] == 0 || activity_length(activity) >= SHORT_ACTIVITY)
        return NULL;
    return must_format("The program was at work for only %s, and in so short a time start-up "
                       "looks like a leak.",
                       format_duration(activity_length(activity)).text);
}

static char *note_rss(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    if (!(growth->rss_share < 0.5 && growth->rss_bytes * (1 - growth->rss_share) >= MIB))
        return NULL;
    return must_format("RSS grew by %s, and %s. Look at the other sites, then at fragmentation "
                       "and mappings: `perf-leak watch` shows which kind of memory grows.",
                       format_bytes(growth->rss_bytes).text,
                       growth->sites[VERDICT_LEAK] > 0 ? "these leaks explain little of it"
                                                       : "no leak here explains it");
}

static char *note_suppressed(const struct findings *findings)
{
    size_t sites = findings->suppressed_sites;
    if (sites == 0)
        return NULL;
    return must_format(
        "Suppressed: %s at %s site%s.",
        findings_amount(findings, (double)findings->ledger->totals.suppressed.bytes).text,
        format_count(sites).text, plural(sites));
}

static char *note_stacks(const struct findings *findings)
{
    AUTO_FREE char *advice = findings_stack_advice(findings);
    return advice ? must_format("For whole stacks: %s.", advice) : NULL;
}

void findings_headline(const struct findings *findings, struct headline *headline)
{
    static char *(*const notes[])(const struct findings *) = {
        note_window,         note_ending, note_loss,       note_hoard,
        note_short_activity, note_rss,    note_suppressed, note_stacks,
    };
    *headline =
        (struct headline){.trust = describe_trust(findings), .answer = describe_answer(findings)};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        char *note = notes[i](findings);
        if (note)
            ARRAY_PUSH(&headline->notes, note);
    }
}

void headline_deinit(struct headline *headline)
{
    free(headline->trust);
    free(headline->answer);
    ARRAY_FOR_EACH(note, &headline->notes)
        free(*note);
    ARRAY_FREE(&headline->notes);
}
