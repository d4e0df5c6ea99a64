#include "report/words/headline.h"

#include "base/io/ending.h"
#include "findings/verdict/thresholds.h"
#include "report/words/amounts.h"
#include "report/words/answer.h"
#include "report/words/caveat.h"
#include "report/words/engine_advice.h"
#include "report/words/hunt_words.h"
#include "report/words/name_advice.h"
#include "report/words/reach_words.h"
#include "report/words/rss_growth.h"
#include "report/words/sampling_words.h"
#include "report/words/stack_advice.h"
#include "report/words/trust.h"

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
    return must_format("%s program released %s on its way out; --to peak shows what it held.",
                       findings->trace.saw_end ? "The" : "If it ended with the trace, the",
                       format_amount(&findings->resource, (double)freed).text);
}

static bool leaks(const struct findings *findings)
{
    return findings->growth.findings[VERDICT_LEAK] > 0;
}

/* Without leaks of its own, the answer tells of these. */
static char *note_other_leaks(const struct findings *findings)
{
    return leaks(findings) ? describe_other_leaks(findings) : NULL;
}

static bool rss_needs_note(const struct findings *findings)
{
    const struct rss_trend *rss = &findings->overview.rss;
    if (!leaks(findings))
        return rss_is_news(rss);
    if (rss->cause == RSS_LEVEL || rss->grown < UNEXPLAINED_RSS)
        return false;
    return rss->cause != RSS_TRACED || findings->growth.rss_share < EXPLAINED_RSS_SHARE;
}

static char *note_rss(const struct findings *findings)
{
    return leaks(findings) && rss_needs_note(findings)
               ? describe_rss_growth(&findings->overview.rss, true)
               : NULL;
}

/* Where to look when the stacks cannot show the culprit. */
static char *note_next_step(const struct findings *findings)
{
    const struct overview *overview = &findings->overview;
    char *fragmentation = rss_needs_note(findings) ? note_fragmentation(findings) : NULL;
    if (fragmentation)
        return fragmentation;
    char *step = rss_needs_note(findings)
                     ? advise_on_rss(&overview->rss, overview->engine, overview->heap_is_traced)
                     : NULL;
    return step || !overview->engine_allocates
               ? step
               : must_strdup(advise_on_engine_stacks(overview->engine));
}

static char *note_slabs(const struct findings *findings)
{
    if (findings->overview.slab_rank == 0)
        return NULL;
    return must_format("#%zu is a pool's: GLib carves slices from its blocks, so the caller shown "
                       "may be innocent. Restart with G_SLICE=always-malloc and record again.",
                       findings->overview.slab_rank);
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
        note_sampling, note_replacement,    note_window,      note_ending, note_batch,
        note_cost,     note_unmatched_loss, note_scan,        note_change, note_failed_scans,
        note_loss,     note_hoard,          note_other_leaks, note_rss,    note_next_step,
        note_slabs,    advise_on_length,    note_suppressed,  note_stacks, advise_on_names,
    };
    *headline = (struct headline){.trust = describe_trust(findings),
                                  .answer = describe_answer(findings),
                                  .is_calm = nothing_grows(findings) && !loss_is_news(findings)};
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
