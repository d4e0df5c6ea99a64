#include "findings/diff/digest.h"

#include "base/io/json_stream.h"
#include "base/text.h"

/* A report holds names in their printable form, so a trace's must take that form to match. */
const char *digest_keep(struct digest *digest, const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *printable = text_printable(text);
    return string_set_keep(&digest->strings, printable, strlen(printable));
}

struct location digest_keep_location(struct digest *digest, struct location location)
{
    location.function = digest_keep(digest, location.function);
    location.file = digest_keep(digest, location.file);
    location.module = digest_keep(digest, location.module);
    location.symbol = location.bare_name = NULL;
    location.line = location.file ? location.line : 0;
    location.frame = (uint32_t)location.offset; /* tells the rounds of a recursion apart */
    location.role = (uint8_t)code_role_of(location.function, location.file, location.module);
    return location;
}

void digest_warn_of_sampling(struct digest *digest)
{
    warnings_add(&digest->warnings, "it is sampled, so a leak that it did not catch will look new "
                                    "or gone, and a small change will not show");
}

void digest_join(struct digest *digest, uint32_t finding, uint32_t site)
{
    struct digest_finding *group = &digest->findings.items[finding];
    struct digest_site *member = &digest->sites.items[site];
    group->first = group->first ?: member;
    *(group->whole.verdict == VERDICT_LEAK ? &member->leak : &member->rest) = finding;
}

static location_array keep_locations(struct digest *digest, const location_array *locations)
{
    location_array kept = {0};
    ARRAY_FOR_EACH(location, locations)
        ARRAY_PUSH(&kept, digest_keep_location(digest, *location));
    return kept;
}

static void add_site(struct digest *digest, const struct findings *findings,
                     const struct site_row *row)
{
    AUTO_FREE location_array locations = {0};
    symbolize_stack(findings->symbolizer, row->stack, &locations);
    struct digest_site site = {
        .verdict = row->verdict,
        .held = row->site->held,
        .samples = findings->trace.sampling.interval > 0 ? row->estimate.samples : 0,
        .smallest = row->smallest,
        .largest = row->largest,
        .bytes_per_second = row->bytes_per_second,
        .bytes_per_cycle = row->bytes_per_cycle,
        .locations = keep_locations(digest, &locations),
        .leak = NO_ID,
        .rest = NO_ID,
    };
    memcpy(site.id, row->id, sizeof site.id);
    site.owner = backtrace_owner(&site.locations);
    ARRAY_PUSH(&digest->sites, site);
}

static void add_finding(struct digest *digest, const struct findings *findings,
                        const struct finding *finding)
{
    /* The frames of what is level are neither shown nor matched. */
    CLEANUP(site_description_deinit) struct site_description shared = {0};
    if (finding->verdict == VERDICT_LEAK || finding->verdict == VERDICT_UNDECIDED)
        findings_describe_shared(findings, finding, &shared);
    struct digest_site whole = {
        .verdict = finding->verdict,
        .held = finding->held,
        .samples = findings->trace.sampling.interval > 0 ? finding->estimate.samples : 0,
        .smallest = finding->smallest,
        .largest = finding->largest,
        .bytes_per_second = finding->bytes_per_second,
        .bytes_per_cycle = finding->bytes_per_cycle,
        .locations = keep_locations(digest, &shared.locations),
        .owner = shared.owner,
    };
    memcpy(whole.id, finding->id, sizeof whole.id);
    ARRAY_PUSH(&digest->findings, (struct digest_finding){whole, .sites = finding->member_count});
    for (size_t i = 0; i < finding->member_count; i++)
        digest_join(digest, (uint32_t)digest->findings.count - 1,
                    findings->row_of_stack.items[finding->members[i]->stack]);
}

void digest_of_findings(struct digest *digest, const struct findings *findings)
{
    digest->resource = findings->resource;
    digest->resource.name = digest_keep(digest, findings->resource.name);
    ARRAY_FOR_EACH(row, &findings->sites)
        add_site(digest, findings, row);
    ARRAY_FOR_EACH(finding, &findings->list)
        add_finding(digest, findings, finding);
    warnings_add_all(&digest->warnings, &findings->warnings);
    if (sampling_is_on(&findings->trace.sampling))
        digest_warn_of_sampling(digest);
}

void digest_deinit(struct digest *digest)
{
    json_decref(digest->scan);
    ARRAY_FOR_EACH(finding, &digest->findings)
        if (!finding->is_bare)
            ARRAY_FREE(&finding->whole.locations);
    ARRAY_FREE(&digest->findings);
    ARRAY_FREE_EACH(site, &digest->sites, ARRAY_FREE(&site->locations));
    warnings_deinit(&digest->warnings);
    string_set_deinit(&digest->strings);
}
