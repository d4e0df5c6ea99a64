#include "findings/overview/survey.h"

#include "base/text.h"
#include "findings/overview/accounting.h"
#include "findings/overview/leading.h"
#include "replay/audit.h"

static void add_new_warnings(struct warnings *warnings, const struct warnings *more)
{
    ARRAY_FOR_EACH(message, &more->messages) {
        bool is_known = false;
        ARRAY_FOR_EACH(known, &warnings->messages)
            is_known |= strcmp(*known, *message) == 0;
        if (!is_known)
            warnings_add(warnings, "%s", *message);
    }
}

static void gather_other(struct findings *findings, struct replay *replay,
                         const struct findings_options *options)
{
    struct error *refusal = audit_chosen(replay);
    if (refusal) {
        AUTO_FREE char *name = text_printable(replay->chosen->kind.name);
        warnings_add(&findings->warnings, "the resource `%s` is left out: %s", name,
                     refusal->message);
        error_free(refusal);
        return;
    }
    struct findings *other = ARRAY_PUSH(&findings->overview.others, (struct findings){0});
    findings_gather(other, replay, options);
    if (replay->choice_is_open)
        add_new_warnings(&findings->warnings, &other->warnings);
}

/* Only the chosen resource can be taken back to its peak. */
static void gather_others(struct findings *findings, struct replay *replay,
                          const struct findings_options *options)
{
    struct resource *chosen = replay->chosen;
    ARRAY_FOR_EACH(resource, &replay->resources) {
        replay->chosen = *resource;
        if (*resource != chosen && (*resource)->ledger.totals.allocations > 0 &&
            !findings->window.ends_at_peak)
            gather_other(findings, replay, options);
    }
    replay->chosen = chosen;
}

static void put_a_leak_first(struct findings *findings)
{
    ARRAY_FOR_EACH(other, &findings->overview.others) {
        if (findings->growth.findings[VERDICT_LEAK] > 0 ||
            other->growth.findings[VERDICT_LEAK] == 0)
            continue;
        struct findings first = *findings;
        *findings = *other;
        *other = first;
        other->overview = findings->overview;
        other->warnings = findings->warnings;
        findings->overview = first.overview;
        findings->warnings = first.warnings;
    }
}

/* In a trace of the whole system, the process that comes first is no more the target than others.
 */
static void find_target(struct overview *overview, const struct replay *replay)
{
    const struct process *first = replay_find_process(replay, replay->first_pid);
    if (first && replay->options.pid == 0 && (first->has_forked || first->first_rss > 0)) {
        overview->target_pid = first->pid;
        overview->target_name = first->name;
    }
}

void findings_survey(struct findings *findings, struct replay *replay,
                     const struct findings_options *options)
{
    findings_gather(findings, replay, options);
    gather_others(findings, replay, options);
    if (replay->choice_is_open)
        put_a_leak_first(findings);

    struct overview *overview = &findings->overview;
    overview->covers_all = replay->choice_is_open;
    overview->heap_is_traced = replay->heap != NULL;
    find_target(overview, replay);
    inspect_leading_findings(findings);
    bool another_leaks = false;
    ARRAY_FOR_EACH(other, &overview->others) {
        conclude_from_findings(other, false);
        another_leaks |= other->conclusion.has_leak;
    }
    conclude_from_findings(findings, another_leaks);
}
