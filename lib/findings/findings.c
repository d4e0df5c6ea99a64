#include "findings/findings.h"

static void deinit_own(struct findings *findings)
{
    symbolizer_deinit(findings->symbolizer);
    free(findings->symbolizer);
    warnings_deinit(&findings->warnings);
    ARRAY_FREE(&findings->processes);
    ARRAY_FREE(&findings->suppressed_by_rule);
    number_set_deinit(&findings->suppressed_blocks);
    ARRAY_FREE(&findings->cleared_sites);
    ARRAY_FREE(&findings->sizes);
    ARRAY_FREE_EACH(row, &findings->sites, site_row_deinit(row));
    number_set_deinit(&findings->kept_sizes);
    ARRAY_FREE(&findings->member_room);
    ARRAY_FREE(&findings->row_of_stack);
    ARRAY_FREE(&findings->list);
    ARRAY_FREE(&findings->members);
    scan_sum_deinit(&findings->scan.closing);
    scan_difference_deinit(&findings->scan.gains);
    conclusion_deinit(&findings->conclusion);
    scan_change_deinit(&findings->scan.change);
}

void findings_deinit(struct findings *findings)
{
    ARRAY_FREE_EACH(other, &findings->overview.others, deinit_own(other));
    ARRAY_FREE_EACH(nameless, &findings->overview.nameless, free(nameless->debug_package));
    deinit_own(findings);
}

static void add_member(struct findings *findings, struct site_row *row)
{
    row->member = (uint32_t)findings->members.count;
    ARRAY_PUSH(&findings->members, row);
}

void findings_list_members(struct findings *findings)
{
    findings->members.count = 0;
    ARRAY_FOR_EACH(row, &findings->sites) {
        add_member(findings, row->split ? &row->split->rows[PART_KEPT] : row);
        if (row->split)
            add_member(findings, &row->split->rows[PART_REST]);
    }
}

static int compare_heaps(const void *left, const void *right)
{
    return COMPARE((*(struct heap *const *)left)->pid, (*(struct heap *const *)right)->pid);
}

pid_array *findings_list_pids(const struct findings *findings)
{
    AUTO_FREE heap_array heaps = {0};
    ARRAY_APPEND(&heaps, findings->heaps->items, findings->heaps->count);
    ARRAY_SORT(&heaps, compare_heaps);
    struct findings by_pid = *findings;
    by_pid.heaps = &heaps;

    pid_array *pids = must_alloc(findings->list.count + 1, sizeof *pids);
    FOR_EACH_UNFREED(block, heap, &by_pid) {
        pid_array *own = &pids[findings_member_of(findings, block)->finding];
        if ((*heap)->pid > 0 && (own->count == 0 || *ARRAY_LAST(own) != (*heap)->pid))
            ARRAY_PUSH(own, (*heap)->pid);
    }
    return pids;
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
