#include "report/text/leads.h"

#include "report/stack_text.h"
#include "report/text/style.h"
#include "report/words/amounts.h"
#include "report/words/opening.h"

static void add_lead(const struct findings *findings, const struct finding *finding, char **text)
{
    const struct style style = style_for(stderr);
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe_shared(findings, finding, &description);
    AUTO_FREE char *name =
        description.locations.count > 0
            ? location_short_label(&description.locations.items[description.owner])
            : must_strdup("an unknown function");
    struct short_text rate = finding->verdict == VERDICT_LEAK
                                 ? format_rate(&findings->resource, finding->bytes_per_second)
                                 : (struct short_text){""};
    must_append(text, "", "  %s%-9s%s %12s %10s held  %s %s\n", style.of_verdict[finding->verdict],
                verdict_name(finding->verdict), style.plain, rate.text,
                format_amount(&findings->resource, (double)finding->held.bytes).text,
                description.is_under ? "under" : "in", name);
}

/* The leads name a leak's cause, and a long line litters a terminal that narrows. */
static char *describe_so_far(const struct findings *findings)
{
    const struct conclusion *conclusion = &findings->conclusion;
    if (conclusion->state == STATE_LEAK)
        return must_format("So far: it leaks %s\n",
                           format_rate(&findings->resource, conclusion->row->rate).text);
    const struct subject subject = subject_of_findings(findings);
    CLEANUP(opening_deinit) struct opening opening;
    opening_init(&opening, &subject);
    return must_format("So far: %s\n", opening.answer);
}

char *describe_leads(const struct findings *findings, size_t most)
{
    char *text = describe_so_far(findings);
    for (size_t i = 0; i < MIN(most, findings->list.count); i++) {
        const struct finding *finding = &findings->list.items[i];
        if (finding->verdict == VERDICT_LEAK || finding->is_suspect)
            add_lead(findings, finding, &text);
    }
    return text;
}
