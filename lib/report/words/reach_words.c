#include "report/words/reach_words.h"

#include "account/closing.h"
#include "base/text.h"
#include "findings/verdict/thresholds.h"
#include "report/scan/scan_words.h"

static char *name_holder(const struct scan_summary *scan, const struct scan_holder *holder)
{
    if (holder->kind == HOLDER_MEMORY && scan->closing.result.is_traced_only)
        return must_strdup(
            "untraced memory: an older block, a freed one, or the allocator's books");
    return describe_holder(holder);
}

static char *describe_lost(const struct finding *finding)
{
    const struct reach *reach = &finding->reach;
    struct short_text lost = format_count(reach->lost.blocks);
    struct short_text tested = format_count(reach->tested.blocks);
    const char *kind = reach->tested.blocks < finding->held.blocks ? "scanned " : "";
    if (reach->tested.blocks == 1)
        return must_format("lost: nothing points to its one %sblock", kind);
    return must_format("lost: nothing points to %s of its %s %sblocks",
                       reach->lost.blocks == reach->tested.blocks ? "any" : lost.text, tested.text,
                       kind);
}

static void add_holder(const struct findings *findings, const struct reach *reach, char **text)
{
    const char *subject = *text ? "the rest is " : "";
    if (reach->holder->kind == HOLDER_UNKNOWN) {
        must_append(text, "; ", "%sperhaps lost: no pointer was seen, but the scan is partial",
                    subject);
        return;
    }
    AUTO_FREE char *name = name_holder(&findings->scan, reach->holder);
    struct holding held = holding_less(reach->tested, reach->lost);
    bool has_all =
        (double)reach->with_holder.bytes >= (1 - STRAY_HOLDER_SHARE) * (double)held.bytes;
    must_append(text, "; ", "%sheld by %s", subject, name);
    must_append(text, "", "%s", has_all ? "" : " and others");
}

/* A page that nobody has written to is allocated, but the kernel does not count it. */
static void add_touched(const struct findings *findings, const struct finding *finding, char **text)
{
    double resident = 0;
    double allocated = 0;
    ARRAY_FOR_EACH(row, &findings->conclusion.account.rows) {
        const bool is_its = row->piles_up && row->finding == finding - findings->list.items;
        resident += is_its ? row->rate * to_seconds(change_interval(&findings->scan.change)) : 0;
        allocated += is_its ? row->gained_bytes : 0;
    }
    if (allocated >= LARGE_BYTES && resident < allocated / 2)
        must_append(text, "; ", "only %.0f%% of their pages are touched",
                    100 * MAX(resident, 0) / allocated);
}

char *describe_reach(const struct findings *findings, const struct finding *finding)
{
    const struct reach *reach = &finding->reach;
    if (!scan_summary_has_result(&findings->scan))
        return NULL;
    if (reach->tested.blocks == 0)
        return must_strdup("not scanned");
    char *text = reach->lost.blocks > 0 ? describe_lost(finding) : NULL;
    if (reach->holder)
        add_holder(findings, reach, &text);
    if (reach->older.blocks > 0)
        must_append(&text, "; ", "%s like these were there before",
                    format_bytes((double)reach->older.bytes).text);
    add_touched(findings, finding, &text);
    if (reach->group && reach->group->sample)
        must_append(&text, "; ", "one holds \"%s\"", reach->group->sample);
    return text;
}

/* What forks have from their parent is counted once, as in the account. */
static uint64_t count_once(const struct scan_result *result, uint64_t lost)
{
    double inherited = 0;
    ARRAY_FOR_EACH(loss, &result->losses)
        inherited += (double)loss->amount.bytes * (double)loss->inherited /
                     (double)MAX(loss->amount.resident, 1);
    return inherited > 0
               ? MIN(lost, result->lost.bytes - MIN(result->lost.bytes, (uint64_t)inherited))
               : lost;
}

/* Many sound programs lose a few blocks as they start. */
uint64_t bytes_worth_calling_lost(const struct subject *subject)
{
    if (!subject->findings)
        return count_once(&subject->change->latest.result,
                          subject->change->latest.result.lost.bytes);
    const struct scan_summary *scan = &subject->findings->scan;
    const bool is_news = scan->lost.blocks > scan->unmatched.blocks ||
                         scan->lost.bytes >= LARGE_BYTES || change_shows_losses(&scan->change);
    return is_news ? count_once(&scan->closing.result, scan->lost.bytes) : 0;
}

char *note_unmatched_loss(const struct findings *findings)
{
    const struct scan_summary *scan = &findings->scan;
    const struct scan_group *group = scan->unmatched_group;
    if (!group ||
        (scan->unmatched.bytes < LARGE_BYTES && scan->unmatched.bytes < scan->lost.bytes / 100))
        return NULL; /* beside a real leak, a few stray blocks are no news */
    char *note = must_format("Lost, %s and like no finding: %s",
                             findings->trace.sampling.interval > 0 ? "never sampled"
                                                                   : "older than the recording",
                             format_bytes((double)scan->unmatched.bytes).text);
    must_append(&note, "", "%s %s x %s",
                scan->unmatched_in_group.blocks == scan->unmatched.blocks ? " in" : ", led by",
                format_count(scan->unmatched_in_group.blocks).text,
                format_bytes((double)group->size).text);
    AUTO_FREE char *type = describe_type(group);
    must_append(&note, "", "%s%s.", type ? " " : "", type ?: "");
    return note;
}

char *note_scan(const struct findings *findings)
{
    const struct scan_result *result = &findings->scan.closing.result;
    if (findings->scan.is_past_window)
        return must_strdup("The scan is of the recording's end, so --to leaves it out.");
    char *note = NULL;
    if (result->is_traced_only)
        note =
            must_strdup("The scan tested only the traced blocks, since it cannot walk this heap.");
    if (result->is_partial)
        must_append(&note, " ", "The scan is partial: see the warnings.");
    return note;
}

char *note_failed_scans(const struct findings *findings)
{
    const struct scan_change *scan = &findings->scan.change;
    if (scan->failures == 0)
        return NULL;
    AUTO_FREE char *reason = text_printable(scan->first_failure->failure);
    char *note =
        must_format("Process %d was not scanned: %s.", scan->first_failure->result.pid, reason);
    if (scan->failures > 1)
        must_append(&note, " ", "%zu more could not be scanned.", scan->failures - 1);
    return note;
}
