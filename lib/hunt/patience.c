#include "hunt/patience.h"

#include "process/image/live.h"
#include "report/words/engine_advice.h"
#include "scan/graph/build.h"

#define MOST_TESTS 3

static size_t count_leaks(const struct findings *findings)
{
    return findings->growth.findings[VERDICT_LEAK];
}

static bool is_frequent(const struct finding *finding)
{
    return finding->verdict == VERDICT_LEAK && finding_traced_blocks(finding) >= FEW_SURVIVORS;
}

/* That spares the process a pause. But the older losses may be those that are suppressed. */
static bool was_lost_before(const struct hunt_scans *scans, const struct findings *findings)
{
    if (findings->suppressed.sites > 0)
        return false;
    ARRAY_FOR_EACH(finding, &findings->list)
        if (is_frequent(finding) &&
            hunt_scans_lost_like(scans, finding->smallest, finding->largest) >=
                finding->held.blocks / 2)
            return true;
    return false;
}

static void list_leaked_blocks(const struct findings *findings, const struct heap *heap,
                               struct block_table *table)
{
    HEAP_FOR_EACH_BLOCK(block, heap)
        if (!is_suppressed(findings, block) && is_frequent(findings_finding_of(findings, block)))
            blocks_add(table, block->address, block->size);
}

/* Of the process that has the most. Returns its heap, or NULL. */
static const struct heap *choose_leaked_blocks(const struct findings *findings,
                                               struct block_table *chosen)
{
    const struct heap *fullest = NULL;
    ARRAY_FOR_EACH(heap, findings->heaps) {
        struct block_table table = {0};
        if (!(*heap)->is_superseded && proc_has_memory((*heap)->pid))
            list_leaked_blocks(findings, *heap, &table);
        if (table.list.count > chosen->list.count) {
            blocks_deinit(chosen);
            *chosen = table;
            fullest = *heap;
        } else {
            blocks_deinit(&table);
        }
    }
    return fullest;
}

static bool is_any_mostly_lost(const struct findings *findings, const struct heap *heap,
                               const struct block_table *marked)
{
    AUTO_FREE int64_t *lead = must_alloc(count_leaks(findings), sizeof *lead);
    ARRAY_FOR_EACH(block, &marked->list)
        lead[findings_member_of(findings, heap_find(heap, block->start))->finding] +=
            block_is_lost(block) ? 1 : -1;
    for (size_t i = 0; i < count_leaks(findings); i++)
        if (lead[i] >= MANY_OLDER_LOSSES)
            return true;
    return false;
}

/* The trace lags a little behind the image, so this is no proof: the closing scan gives that. */
static bool looks_lost_now(struct patience *patience, const struct findings *findings)
{
    if (patience->tests == MOST_TESTS || count_leaks(findings) <= patience->tested_leaks)
        return false;
    CLEANUP(blocks_deinit) struct block_table table = {0};
    const struct heap *heap = choose_leaked_blocks(findings, &table);
    if (!heap)
        return false;
    patience->tests++;
    patience->tested_leaks = count_leaks(findings);

    CLEANUP(image_deinit) struct process_image image = {0};
    CLEANUP(graph_deinit) struct heap_graph graph = {0};
    struct error *error = image_of_process(heap->pid, patience->scans->max_pause, &image)
                              ?: graph_of_blocks(&image, &table, &graph);
    bool is_lost = !error && is_any_mostly_lost(findings, heap, &graph.layout.blocks);
    error_free(error);
    return is_lost;
}

/* Whether blocks only replace older ones is for the scans to settle. */
static bool is_worth_waiting_for(const struct finding *finding)
{
    return time_may_decide(finding) && finding->judgement.reason != REASON_REPLACING;
}

bool answer_is_firm(struct patience *patience, const struct findings *findings)
{
    nanoseconds length = findings->window.to;
    if (length >= SHORTEST_HUNT && length < USUAL_HUNT)
        return findings->resource.is_heap &&
               (was_lost_before(patience->scans, findings) || looks_lost_now(patience, findings));
    if (length < USUAL_HUNT)
        return false;
    /* Samples of a slow leak take their time. */
    if (findings->trace.sampling.interval > 0)
        return count_leaks(findings) > 0 && is_frequent(findings->list.items) &&
               !engine_collects_late(findings->overview.engine);
    if (count_leaks(findings) > 0)
        return !engine_collects_late(findings->overview.engine);
    ARRAY_FOR_EACH(finding, &findings->list)
        if (is_worth_waiting_for(finding))
            return false;
    return true;
}
