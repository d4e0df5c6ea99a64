/* The findings in words, for every format that people read. */
#include "analysis/findings.h"

#include <stdio.h>

struct short_text findings_amount(const struct findings *findings, double amount)
{
    if (findings->resource->has_sizes)
        return format_bytes(amount);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.3g handles", amount);
    return result;
}

struct short_text findings_rate(const struct findings *findings, double per_second)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.30s/s",
             findings_amount(findings, per_second).text);
    return result;
}

char *findings_evidence(const struct findings *findings, const struct site_row *row)
{
    return must_format("holds %s", findings_amount(findings, (double)row->site->held.bytes).text);
}

void findings_headline(const struct findings *findings, struct headline *headline)
{
    *headline = (struct headline){
        .trust = must_format("%s events", format_count(findings->replay->trace.samples).text),
        .answer = must_format(
            "%s is held.",
            findings_amount(findings, (double)findings->ledger->totals.held.bytes).text),
    };
}

void headline_deinit(struct headline *headline)
{
    free(headline->trust);
    free(headline->answer);
    ARRAY_FOR_EACH(note, &headline->notes)
        free(*note);
    ARRAY_FREE(&headline->notes);
}
