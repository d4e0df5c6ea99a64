#include "findings/findings.h"

void findings_deinit(struct findings *findings)
{
    symbolizer_deinit(findings->symbolizer);
    free(findings->symbolizer);
    warnings_deinit(&findings->warnings);
    ARRAY_FREE(&findings->processes);
    ARRAY_FREE(&findings->suppressed_by_rule);
    ARRAY_FREE(&findings->cleared_sites);
    ARRAY_FREE(&findings->sizes);
    ARRAY_FREE(&findings->sites);
    ARRAY_FREE(&findings->row_of_stack);
    ARRAY_FREE(&findings->list);
    ARRAY_FREE(&findings->members);
}

void findings_describe(const struct findings *findings, const struct site_row *row,
                       struct site_description *description)
{
    *description = (struct site_description){0};
    symbolize_stack(findings->symbolizer, row->stack, &description->locations);
    description->owner = backtrace_owner(&description->locations);
    if (description->locations.count > 0 && row->smallest == row->largest &&
        findings->resource.has_sizes && !findings->resource.has_ranges)
        description->type_count =
            backtrace_find_types(findings->symbolizer, &description->locations, row->smallest,
                                 description->types, MAX_TYPE_CANDIDATES);
}

void findings_describe_shared(const struct findings *findings, const struct finding *finding,
                              struct site_description *description)
{
    findings_describe(findings, finding->members[0], description);
}

void finding_add(struct finding *finding, const struct site_row *row)
{
    const struct site *site = row->site;
    if (finding->member_count++ == 0) {
        memcpy(finding->id, row->id, sizeof finding->id);
        finding->verdict = row->verdict;
        finding->judgement = row->judgement;
        finding->period = row->period;
        finding->smallest = row->smallest;
    }
    finding->held.bytes += site->held.bytes;
    finding->held.blocks += site->held.blocks;
    finding->allocations += site->allocations;
    finding->frees += site->frees;
    finding->smallest = MIN(finding->smallest, row->smallest);
    finding->largest = MAX(finding->largest, row->largest);
    finding->bytes_per_second += row->bytes_per_second;
    finding->bytes_per_cycle += row->bytes_per_cycle;
}

struct finding finding_of_row(const struct site_row **row)
{
    struct finding finding = {.members = row};
    finding_add(&finding, *row);
    return finding;
}

struct history finding_history(const struct finding *finding)
{
    AUTO_FREE ARRAY(const struct history *) histories = {0};
    for (size_t i = 0; i < finding->member_count; i++)
        ARRAY_PUSH(&histories, &finding->members[i]->site->history);
    return history_sum(histories.items, histories.count, SITE_HISTORY_POINTS);
}

void site_description_deinit(struct site_description *description)
{
    ARRAY_FREE(&description->locations);
}

static int compare_block_rows(const void *left, const void *right)
{
    const struct block *a = ((const struct block_row *)left)->block;
    const struct block *b = ((const struct block_row *)right)->block;
    return COMPARE(a->position, b->position) ?: COMPARE(a->address, b->address);
}

block_row_array findings_list_blocks(const struct findings *findings)
{
    block_row_array rows = {0};
    FOR_EACH_UNFREED(block, heap, findings)
        ARRAY_PUSH(&rows, (struct block_row){block, (*heap)->pid});
    ARRAY_SORT(&rows, compare_block_rows);
    return rows;
}
