#include "report/words/answer.h"

#include "base/text.h"
#include "findings/reach/between.h"
#include "findings/verdict/thresholds.h"
#include "report/words/amounts.h"
#include "report/words/reach_words.h"
#include "report/words/rss_growth.h"

#include <math.h>

static bool leaks(const struct findings *findings)
{
    return findings->growth.findings[VERDICT_LEAK] > 0;
}

static bool has_suspects(const struct findings *findings)
{
    ARRAY_FOR_EACH(finding, &findings->list)
        if (finding->is_suspect)
            return true;
    return false;
}

static bool another_leaks(const struct findings *findings)
{
    ARRAY_FOR_EACH(other, &findings->overview.others)
        if (leaks(other))
            return true;
    return false;
}

static bool no_blocks_grow(const struct findings *findings)
{
    return !leaks(findings) && !has_suspects(findings) && !another_leaks(findings) &&
           !scans_show_growth(&findings->scan);
}

static bool nothing_seen_grows(const struct findings *findings)
{
    return no_blocks_grow(findings) && !rss_is_news(&findings->overview.rss);
}

bool nothing_grows(const struct findings *findings)
{
    return nothing_seen_grows(findings) && !scan_falls_short(&findings->scan);
}

/* Only whole scans on both sides of the trace can say so much. */
static bool heap_is_cleared(const struct findings *findings)
{
    const struct scan_summary *scan = &findings->scan;
    enum rss_cause cause = findings->overview.rss.cause;
    const struct scan_change *change = &scan->change;
    bool saw_all = change_interval(change) > 0 && !scan_falls_short(scan) &&
                   !scan->merged.result.is_traced_only && !findings->trace.is_incomplete;
    return saw_all && no_blocks_grow(findings) && !loss_is_news(findings) &&
           change->after.result.lost.blocks <= change->before.result.lost.blocks &&
           (nothing_grows(findings) || cause == RSS_FILES || cause == RSS_FREED);
}

static char *describe_cleared_heap(const struct findings *findings)
{
    if (nothing_grows(findings) && findings->totals.allocations == 0)
        return must_strdup("Nothing leaks, but nothing was allocated either; was it at work?");
    if (nothing_grows(findings))
        return must_strdup("Nothing leaks.");
    AUTO_FREE char *growth = describe_rss_growth(&findings->overview.rss, false);
    return must_format("Nothing leaks in the heap. %s", growth);
}

static void add_rss_share(const struct findings *findings, char **details)
{
    const struct growth *growth = &findings->growth;
    if (isnan(growth->rss_share))
        return;
    if (growth->rss_share > ALL_OF_RSS_FACTOR)
        must_append(details, ", ", "more than RSS grew");
    else
        must_append(details, ", ", "%.0f%% of RSS growth", 100 * fmin(growth->rss_share, 1));
    const struct window *window = &findings->window;
    if ((double)growth->rss_since >
        (double)window->from + LATE_SHARE * (double)(window->to - window->from))
        must_append(details, " ", "from %s on", format_duration(growth->rss_since).text);
}

static char *describe_leaks(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    AUTO_FREE char *details = NULL;
    if (!isnan(growth->bytes_per_cycle))
        must_append(&details, ", ", "%s a cycle",
                    format_amount(&findings->resource, growth->bytes_per_cycle).text);
    add_rss_share(findings, &details);
    AUTO_FREE char *causes =
        count_findings("from", growth->findings[VERDICT_LEAK], growth->sites[VERDICT_LEAK]);
    return must_format("Leaking %s%s %s%s%s.", findings->trace.sampling.interval ? "about " : "",
                       format_rate(&findings->resource, growth->bytes_per_second).text, causes,
                       details ? ": " : "", details ?: "");
}

static char *describe_no_leak(const struct findings *findings)
{
    if (heap_is_cleared(findings))
        return describe_cleared_heap(findings);
    if (nothing_seen_grows(findings) && scan_falls_short(&findings->scan))
        return must_strdup("No leak was traced, but a scan is missing or partial, so older blocks "
                           "may be leaking.");
    if (nothing_grows(findings) && (findings->sites.count > 0 || loss_is_news(findings)))
        return must_strdup(sampling_is_on(&findings->trace.sampling)
                               ? "Nothing that was traced grows."
                               : "Nothing grows.");
    if (nothing_grows(findings) && sampling_is_on(&findings->trace.sampling))
        return must_strdup("Nothing that was traced is left unfreed.");
    if (nothing_grows(findings))
        return must_format("Nothing grows: %s.", findings->suppressed.held.blocks > 0
                                                     ? "all that is unfreed is suppressed"
                                                     : "nothing is left unfreed");
    const struct rss_trend *rss = &findings->overview.rss;
    char *answer = NULL;
    if (another_leaks(findings)) {
        AUTO_FREE char *name = text_printable(findings->resource.name);
        AUTO_FREE char *others = describe_other_leaks(findings);
        answer = must_format("No leak is certain in `%s`. %s", name, others);
    } else if (findings->suppressed.sites > 0 && scans_show_growth(&findings->scan)) {
        answer = must_strdup("No leak is certain, beyond what is suppressed.");
    } else if (scans_show_losses(&findings->scan)) {
        answer = must_strdup("More was lost between the scans, but the trace did not catch where.");
    } else if (scans_show_growth(&findings->scan)) {
        answer = must_strdup("Memory grew between the scans, but no leak is certain.");
    } else if (has_suspects(findings) || rss->cause != RSS_OUTSIDE) {
        answer = must_format("No %s is certain.", loss_is_news(findings) ? "growth" : "leak");
    }
    if (rss_is_news(rss)) {
        AUTO_FREE char *growth = describe_rss_growth(rss, false);
        must_append(&answer, " ", "%s", growth);
    }
    return answer;
}

static const char *is_or_are(const struct findings *findings, uint64_t amount)
{
    return findings->resource.has_sizes || amount == 1 ? "is" : "are";
}

static void add_the_rest(const struct findings *findings, char **answer)
{
    uint64_t level = 0;
    uint64_t open = 0;
    size_t open_findings = 0;
    size_t open_sites = 0;
    ARRAY_FOR_EACH(finding, &findings->list) {
        struct holding held = holding_less(finding->held, finding->ended);
        if (finding->reach.lost.blocks > 0) /* of which the answer has told */
            held = holding_less(finding->reach.tested, finding->reach.lost);
        if (finding->verdict == VERDICT_UNDECIDED && held.blocks > 0) {
            open += held.bytes;
            open_findings++;
            open_sites += finding->member_count;
        } else if (finding->verdict != VERDICT_LEAK) {
            level += held.bytes;
        }
    }
    if (level > 0)
        must_append(answer, " ", "%s%s %s held but not growing.",
                    format_amount(&findings->resource, (double)level).text,
                    leaks(findings) || loss_is_news(findings) ? " more" : "",
                    is_or_are(findings, level));
    AUTO_FREE char *causes = count_findings("at", open_findings, open_sites);
    if (open_findings > 0)
        must_append(answer, " ", "%s %s %s undecided.",
                    format_amount(&findings->resource, (double)open).text, causes,
                    is_or_are(findings, open));
}

static char *describe_growth_and_loss(const struct findings *findings)
{
    AUTO_FREE char *growth =
        leaks(findings) ? describe_leaks(findings) : describe_no_leak(findings);
    if (!loss_is_news(findings))
        return must_strdup(growth);
    AUTO_FREE char *loss = must_format("%s is lost: nothing points to it.",
                                       format_bytes((double)findings->scan.lost.bytes).text);
    return must_format("%s %s", leaks(findings) ? growth : loss, leaks(findings) ? loss : growth);
}

char *describe_answer(const struct findings *findings)
{
    if (!findings->trace.has_times && findings->sites.count > 0)
        return must_strdup("The trace has no times, so growth cannot be judged.");
    char *answer = describe_growth_and_loss(findings);
    add_the_rest(findings, &answer);
    return answer;
}

char *describe_other_leaks(const struct findings *findings)
{
    if (findings->overview.covers_all)
        return NULL;
    char *text = NULL;
    ARRAY_FOR_EACH(other, &findings->overview.others) {
        if (!leaks(other))
            continue;
        AUTO_FREE char *name = text_printable(other->resource.name);
        must_append(&text, " ", "The resource `%s` is leaking %s: see --resource %s.", name,
                    format_rate(&other->resource, other->growth.bytes_per_second).text, name);
    }
    return text;
}
