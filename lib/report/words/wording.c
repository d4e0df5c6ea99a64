#include "report/words/wording.h"

#include "report/words/amounts.h"

static char *explain_growth(const struct findings *findings, const struct site_row *row)
{
    const struct climb *climb = &row->judgement.climb;
    struct short_text grown = format_amount(&findings->resource, climb->grown);
    struct short_text time = format_duration(climb->stop - climb->start);
    if (row->judgement.reason == REASON_BLOCK_GROWS)
        return must_format("one block keeps getting larger, by %s over %s", grown.text, time.text);
    if (row->judgement.reason == REASON_FLOOR_RISES)
        return must_format("it frees less than it allocates: the least it holds rose by %s over %s",
                           grown.text, time.text);
    if (row->site->frees == 0)
        return must_format("kept growing for %s and freed nothing", time.text);
    return must_format("survivors piled up for %s, while what it freed was gone within %s",
                       time.text, format_duration(row->site->longest_life).text);
}

static char *explain_doubt(const struct findings *findings, const struct site_row *row)
{
    const struct climb *climb = &row->judgement.climb;
    nanoseconds end = findings->window.to;
    switch (row->judgement.reason) {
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
        return must_strdup("grows as fast as blocks from before the start are freed, so it may be "
                           "replacing them; record for longer");
    case REASON_SHORT_PROCESSES:
        return must_format("spread over %s short-lived processes; choose one with --pid",
                           format_count(row->processes).text);
    default:
        return must_format("rose too few times to tell, last at %s",
                           format_duration(row->last_birth).text);
    }
}

static char *explain_level(const struct findings *findings, const struct site_row *row)
{
    const struct climb *climb = &row->judgement.climb;
    nanoseconds end = findings->window.to;
    switch (row->judgement.reason) {
    case REASON_TURNOVER:
        return must_format("frees as it goes; its oldest survivor is %s old",
                           format_duration(end - row->first_birth).text);
    case REASON_FILLED:
        return must_format("grew from %s to %s, then levelled off",
                           format_duration(climb->start).text, format_duration(climb->stop).text);
    case REASON_ONCE_A_PROCESS:
        return must_format("allocated once in each of %s processes",
                           format_count(row->processes).text);
    case REASON_RUNTIME:
        return must_strdup("the runtime allocates it once and keeps it");
    default:
        return must_format("allocated at %s and kept",
                           format_duration(MAX(climb->start, row->first_birth)).text);
    }
}

char *explain_finding(const struct findings *findings, const struct finding *finding)
{
    return explain_verdict(findings, finding->members[0]);
}

char *explain_verdict(const struct findings *findings, const struct site_row *row)
{
    if (row->verdict == VERDICT_LEAK)
        return explain_growth(findings, row);
    return row->verdict == VERDICT_UNDECIDED ? explain_doubt(findings, row)
                                             : explain_level(findings, row);
}
