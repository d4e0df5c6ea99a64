#include "report/words/wording.h"

#include "report/words/amounts.h"
#include "report/words/sampling_words.h"

static char *explain_rise(const struct findings *findings, const struct finding *finding)
{
    const struct site_row *row = finding->members[0];
    const struct climb *climb = &finding->judgement.climb;
    struct short_text grown = format_amount(&findings->resource, climb->grown);
    struct short_text time = format_duration(climb->stop - climb->start);
    if (finding->judgement.reason == REASON_UNREACHABLE)
        return must_format("lost %s in %s, %s", grown.text, time.text,
                           finding->reach.older_lost.blocks > 0 ? "and more before"
                                                                : "and not all at once");
    if (row->split || (row->is_part && row->site->frees == 0))
        return must_format("blocks of some sizes piled up for %s, amid others that are freed",
                           time.text);
    if (finding->judgement.reason == REASON_BLOCK_GROWS)
        return must_format("one block keeps getting larger, by %s over %s", grown.text, time.text);
    if (finding->judgement.reason == REASON_FLOOR_RISES)
        return must_format("it frees less than it allocates: the least it holds rose by %s over %s",
                           grown.text, time.text);
    if (finding->frees == 0)
        return must_format("kept growing for %s and freed nothing", time.text);
    nanoseconds life = 0;
    for (size_t i = 0; i < finding->member_count; i++)
        life = MAX(life, finding->members[i]->site->longest_life);
    return must_format("survivors piled up for %s, while what it freed was gone within %s",
                       time.text, format_duration(life).text);
}

static char *explain_growth(const struct findings *findings, const struct finding *finding)
{
    char *text = explain_rise(findings, finding);
    if (finding->reach.has_rate_of_row)
        must_append(&text, "; ", "the rate is by the scans");
    else if (finding->judgement.replaced_share > 0)
        must_append(&text, "; ", "the rate leaves out %.0f%% that replaces older blocks",
                    100 * finding->judgement.replaced_share);
    return text;
}

static char *explain_too_few(const struct finding *finding)
{
    const struct climb *climb = &finding->judgement.climb;
    if (climb->shape == SHAPE_GROWING)
        return must_format("%s blocks in %s are too few to tell from warming up; record for longer",
                           format_count(climb->blocks).text,
                           format_duration(climb->stop - climb->start).text);
    return must_format("rose too few times to tell, last at %s%s",
                       format_duration(finding->members[0]->last_birth).text,
                       finding->is_suspect ? "; record for longer" : "");
}

static char *explain_doubt(const struct findings *findings, const struct finding *finding)
{
    const struct site_row *row = finding->members[0];
    const struct climb *climb = &finding->judgement.climb;
    nanoseconds end = findings->window.to;
    switch (finding->judgement.reason) {
    case REASON_NO_TIMES:
        return must_strdup("the trace has no times");
    case REASON_TOO_RECENT:
        return must_format(
            "too recent to tell: it began %s before the end",
            format_duration(end - MAX(climb->start, row->site->history.first_time)).text);
    case REASON_PAUSED:
        return must_format("grew for %s, then paused for the last %s; record for longer",
                           format_duration(climb->stop - climb->start).text,
                           format_duration(end - climb->stop).text);
    case REASON_SLOWING:
        return must_strdup(
            "still growing, but ever more slowly, as a cache does; record for longer");
    case REASON_LOSS:
        return must_format(
            "grows, but %s frees may be missing from the trace, enough to explain it",
            format_count(findings->trace.doubtful_frees).text);
    case REASON_REPLACING:
        return must_strdup("grows as fast as older blocks are freed, so it seems to replace them");
    case REASON_SHORT_PROCESSES:
        return must_format("spread over %s short-lived processes; choose one with --pid",
                           format_count(row->processes).text);
    case REASON_ONE_BURST:
        return must_format("all came in one burst of %s, at %s; a leak would come again",
                           format_duration(climb->stop - climb->start).text,
                           format_duration(climb->start).text);
    case REASON_WARMING_UP:
        return must_strdup("grows, but in the way of a program that is warming up; record again "
                           "later, and for longer");
    case REASON_UNCONFIRMED:
        return must_format("grew while it was traced, but scans %s apart show no such growth",
                           format_duration(change_interval(&findings->scan.change)).text);
    case REASON_YOUNG_HOLDER:
        return must_format(
            "probably a batch, unless the load is new: its holder gathered all that it "
            "has lately, in a process that is %s old",
            format_duration(finding->reach.age).text);
    case REASON_ENDED:
        return must_strdup("grew while the program worked, but so does what a compiler builds");
    case REASON_FEW_SAMPLES: {
        AUTO_FREE char *remedy = advise_on_samples(findings);
        return must_format("too few samples to tell; %s", remedy);
    }
    case REASON_MEMORY_IS_LEVEL:
        return must_format("grows, but memory grew by only %s, so it may be replacing older "
                           "blocks; record for longer",
                           format_bytes(findings->growth.memory_bytes).text);
    case REASON_AWAITS_COLLECTOR:
        return must_format(
            "grows, but may be garbage that awaits a collector: some was freed at %s",
            format_duration(row->site->last_late_free).text);
    default:
        return explain_too_few(finding);
    }
}

static char *explain_level(const struct findings *findings, const struct finding *finding)
{
    const struct site_row *row = finding->members[0];
    const struct climb *climb = &finding->judgement.climb;
    nanoseconds end = findings->window.to;
    nanoseconds first = UINT64_MAX;
    for (size_t i = 0; i < finding->member_count; i++)
        first = MIN(first, finding->members[i]->first_birth);
    switch (finding->judgement.reason) {
    case REASON_TURNOVER:
        return must_format("frees as it goes; its oldest survivor is %s old",
                           format_duration(end - first).text);
    case REASON_FILLED:
        return must_format("grew from %s to %s, then levelled off",
                           format_duration(climb->start).text, format_duration(climb->stop).text);
    case REASON_LEVEL_BETWEEN_SCANS:
        return must_format("scans %s apart show that such blocks %s",
                           format_duration(change_interval(&findings->scan.change)).text,
                           findings->scan.change.outlasts_trace ? "do not pile up"
                                                                : "only replace older ones");
    case REASON_FOUND_FREE:
        return must_strdup(findings->scan.closing.result.runtime
                               ? "a scan found them free, or garbage that the collector will free"
                               : "a scan found them free, so a call that is not traced frees them");
    case REASON_ONCE_A_PROCESS:
        return must_format("allocated once in each of %s processes",
                           format_count(row->processes).text);
    case REASON_RUNTIME:
        return must_strdup("the runtime allocates it once and keeps it");
    default:
        if (finding->member_count > 1)
            return must_format("each site allocated once, from %s on, and kept it",
                               format_duration(first).text);
        return must_format("allocated at %s and kept",
                           format_duration(MAX(climb->start, first)).text);
    }
}

char *explain_finding(const struct findings *findings, const struct finding *finding)
{
    char *text = finding->verdict == VERDICT_LEAK        ? explain_growth(findings, finding)
                 : finding->verdict == VERDICT_UNDECIDED ? explain_doubt(findings, finding)
                                                         : explain_level(findings, finding);
    if (finding->ended.blocks > 0)
        must_append(&text, "; ", "%s ended with child processes",
                    finding->ended.blocks == finding->held.blocks
                        ? "all of it"
                        : format_amount(&findings->resource, (double)finding->ended.bytes).text);
    return text;
}

char *explain_verdict(const struct findings *findings, const struct site_row *row)
{
    struct finding alone = finding_of_row(&row);
    AUTO_FREE char *text = explain_finding(findings, &alone);
    if (row->pooled_with == 0)
        return must_strdup(text);
    return must_format("with %s more site%s like it: %s", format_count(row->pooled_with).text,
                       plural(row->pooled_with), text);
}
