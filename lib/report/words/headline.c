#include "report/words/headline.h"

#include "base/io/ending.h"
#include "base/text.h"
#include "findings/verdict/thresholds.h"
#include "report/words/amounts.h"
#include "report/words/stack_advice.h"

#include <math.h>

static void describe_processes(const struct findings *findings, char **line)
{
    size_t count = findings->processes.count;
    const struct process_row *first = findings->processes.items;
    if (count == 0 || !first->name)
        return;
    AUTO_FREE char *name = text_printable(first->name);
    must_append(line, "", "%s (%d)", name, first->pid ?: first->first_tid);
    if (count > 1)
        must_append(line, " ", "and %zu more process%s", count - 1, count > 2 ? "es" : "");
}

static char *describe_trust(const struct findings *findings)
{
    const struct trace_summary *trace = &findings->trace;
    char *line = NULL;
    describe_processes(findings, &line);
    if (!findings->resource.is_heap) {
        AUTO_FREE char *name = text_printable(findings->resource.name);
        must_append(&line, "  ", "resource %s", name);
    }
    if (trace->has_times)
        must_append(&line, "  ", "%s", format_duration(findings->trace.duration).text);
    must_append(&line, "  ", "%s event%s", format_count(trace->events).text, plural(trace->events));
    if (trace->lost > 0)
        must_append(&line, ", ", "%s LOST", format_count(trace->lost).text);
    else
        must_append(&line, ", ", "%s", trace->loss_is_known ? "none lost" : "loss unknown");
    if (trace->truncated)
        must_append(&line, ", ", "CUT SHORT");
    if (findings->trace.is_incomplete)
        must_append(&line, ", ", "INCOMPLETE");
    must_append(&line, ", ", "%.0f%% of stacks complete",
                floor(100 * findings->stacks.complete_share));
    return line;
}

static char *describe_leaks(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    size_t leaks = growth->sites[VERDICT_LEAK];
    AUTO_FREE char *details = NULL;
    if (!isnan(growth->bytes_per_cycle))
        must_append(&details, ", ", "%s a cycle",
                    format_amount(&findings->resource, growth->bytes_per_cycle).text);
    if (growth->rss_share > ALL_OF_RSS_FACTOR)
        must_append(&details, ", ", "more than RSS grew");
    else if (!isnan(growth->rss_share))
        must_append(&details, ", ", "%.0f%% of RSS growth", 100 * fmin(growth->rss_share, 1));
    return must_format("Leaking %s from %s site%s%s%s.",
                       format_rate(&findings->resource, growth->bytes_per_second).text,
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
    return findings->resource.has_sizes || amount == 1 ? "is" : "are";
}

static char *describe_answer(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    bool leaks = growth->sites[VERDICT_LEAK] > 0;
    if (findings->sites.count == 0)
        return must_format("Nothing grows: %s.", findings->suppressed.held.blocks > 0
                                                     ? "all that is unfreed is suppressed"
                                                     : "nothing is left unfreed");
    if (!findings->trace.has_times)
        return must_strdup("The trace has no times, so growth cannot be judged.");

    char *answer =
        leaks ? describe_leaks(findings)
              : must_strdup(has_suspects(findings) ? "No leak is certain." : "Nothing grows.");
    uint64_t level = growth->held[VERDICT_BOUNDED].bytes + growth->held[VERDICT_ONE_OFF].bytes;
    if (level > 0)
        must_append(&answer, " ", "%s%s %s held but not growing.",
                    format_amount(&findings->resource, (double)level).text, leaks ? " more" : "",
                    is_or_are(findings, level));
    size_t undecided = growth->sites[VERDICT_UNDECIDED];
    uint64_t open = growth->held[VERDICT_UNDECIDED].bytes;
    if (undecided > 0)
        must_append(&answer, " ", "%s at %s site%s %s undecided.",
                    format_amount(&findings->resource, (double)open).text,
                    format_count(undecided).text, plural(undecided), is_or_are(findings, open));
    return answer;
}

static char *note_window(const struct findings *findings)
{
    const struct window *window = &findings->window;
    if (window->from == 0 && !window->ends_early)
        return NULL;
    char *note = must_strdup("Showing what was");
    if (window->from > 0)
        must_append(&note, " ", "allocated from %s on and still",
                    format_duration(window->from).text);
    must_append(&note, " ", "held at %s%s.", window->ends_at_peak ? "the peak, at " : "",
                format_duration(window->to).text);
    return note;
}

/* A command that ran to its end is no news. */
static char *note_ending(const struct findings *findings)
{
    const struct trace_summary *trace = &findings->trace;
    if (!trace->target_has_ended || (trace->saw_start && trace->target_status == 0))
        return NULL;
    AUTO_FREE char *ending = describe_ending(trace->target_status);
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
    uint64_t freed = findings->growth.freed_at_the_end;
    if (freed == 0)
        return NULL;
    return must_format("The program released %s on its way out; --to peak shows what it held.",
                       format_amount(&findings->resource, (double)freed).text);
}

static char *note_short_activity(const struct findings *findings)
{
    const struct activity *activity = findings->activity;
    if (findings->growth.sites[VERDICT_LEAK] == 0 || activity_length(activity) >= SHORT_ACTIVITY)
        return NULL;
    return must_format("The program was at work for only %s, and in so short a time start-up "
                       "looks like a leak.",
                       format_duration(activity_length(activity)).text);
}

static char *note_rss(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    if (!(growth->rss_share < EXPLAINED_RSS_SHARE &&
          growth->rss_bytes * (1 - growth->rss_share) >= UNEXPLAINED_RSS))
        return NULL;
    return must_format("RSS grew by %s, and %s. Look at the other sites, then at fragmentation "
                       "and mappings: `perf-leak watch` shows which kind of memory grows.",
                       format_bytes(growth->rss_bytes).text,
                       growth->sites[VERDICT_LEAK] > 0 ? "these leaks explain little of it"
                                                       : "no leak here explains it");
}

static char *note_suppressed(const struct findings *findings)
{
    size_t sites = findings->suppressed.sites;
    if (sites == 0)
        return NULL;
    return must_format(
        "Suppressed: %s at %s site%s.",
        format_amount(&findings->resource, (double)findings->suppressed.held.bytes).text,
        format_count(sites).text, plural(sites));
}

static char *note_stacks(const struct findings *findings)
{
    AUTO_FREE char *advice = advise_on_stacks(findings);
    return advice ? must_format("For whole stacks: %s.", advice) : NULL;
}

void headline_init(struct headline *headline, const struct findings *findings)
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
    ARRAY_FREE_EACH(note, &headline->notes, free(*note));
}
