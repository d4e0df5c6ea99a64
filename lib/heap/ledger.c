#include "heap/ledger.h"

void ledger_deinit(struct ledger *ledger)
{
    ARRAY_FOR_EACH(heap, &ledger->heaps) {
        heap_clear(*heap);
        free(*heap);
    }
    ARRAY_FOR_EACH(site, &ledger->sites)
        history_deinit(&site->history);
    history_deinit(&ledger->timeline);
    ARRAY_FREE(&ledger->sites);
    number_set_deinit(&ledger->sizes);
    ARRAY_FREE(&ledger->allocations_of_size);
    ARRAY_FREE(&ledger->heaps);
    number_set_deinit(&ledger->pids);
    ARRAY_FREE(&ledger->heap_of_pid);
}

static struct heap **heap_slot(struct ledger *ledger, int32_t pid)
{
    return ARRAY_AT_GROWING(&ledger->heap_of_pid, number_set_intern(&ledger->pids, (uint32_t)pid));
}

struct heap *ledger_heap(struct ledger *ledger, int32_t pid)
{
    struct heap **slot = heap_slot(ledger, pid);
    if (!*slot) {
        *slot = must_alloc(1, sizeof **slot);
        (*slot)->pid = pid;
        ARRAY_PUSH(&ledger->heaps, *slot);
    }
    return *slot;
}

void ledger_start_process(struct ledger *ledger, int32_t pid)
{
    *heap_slot(ledger, pid) = NULL;
}

/* Called before each release rather than after each allocation, so that a retracted allocation
 * never counts towards the peak. */
static void note_peak(struct ledger *ledger)
{
    struct totals *totals = &ledger->totals;
    if (totals->held.bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->held.bytes;
        totals->peak_time = ARRAY_LAST(&ledger->timeline.points)->time;
    }
}

/* The changes may be negative, modulo 2^64. */
static inline void change_holding(struct ledger *ledger, struct site *site, uint64_t bytes,
                                  uint64_t blocks, nanoseconds time)
{
    site->held.bytes += bytes;
    site->held.blocks += blocks;
    ledger->totals.held.bytes += bytes;
    ledger->totals.held.blocks += blocks;
    history_record(&site->history, SITE_HISTORY_POINTS, time, site->held);
    history_record(&ledger->timeline, TIMELINE_POINTS, time, ledger->totals.held);
}

/* Returns the block's site, or NULL if it was hidden. */
static struct site *take_off_books(struct ledger *ledger, const struct block *block,
                                   nanoseconds time)
{
    if (block->site == SITE_HIDDEN)
        return NULL;
    struct site *site = &ledger->sites.items[block->site];
    change_holding(ledger, site, -block->size, (uint64_t)-1, time);
    return site;
}

void ledger_book_free(struct ledger *ledger, const struct block *block, nanoseconds time)
{
    note_peak(ledger);
    struct site *site = take_off_books(ledger, block, time);
    if (site) {
        site->frees++;
        ledger->totals.frees++;
    }
}

static void retire(struct ledger *ledger, struct heap *heap, struct block *stale, nanoseconds time)
{
    struct block block = heap_remove(heap, stale);
    note_peak(ledger);
    struct site *site = take_off_books(ledger, &block, time);
    if (site) {
        site->frees++;
        ledger->totals.missed_frees++;
    }
}

static uint64_t *allocations_of_size(struct ledger *ledger, uint64_t size)
{
    return ARRAY_AT_GROWING(&ledger->allocations_of_size, number_set_intern(&ledger->sizes, size));
}

void ledger_allocate(struct ledger *ledger, struct heap *heap, struct block block)
{
    struct block *stale = heap_find(heap, block.address);
    if (UNLIKELY(stale))
        retire(ledger, heap, stale, block.time);
    if (ledger->filter.has_size && block.size != ledger->filter.size)
        block.site = SITE_HIDDEN;
    if (UNLIKELY(block.size > INT64_MAX - ledger->totals.held.bytes)) {
        ledger->totals.overflowed = true;
        block.site = SITE_HIDDEN;
    }
    heap_insert(heap, &block);
    if (block.site == SITE_HIDDEN)
        return;

    struct site *site = ARRAY_AT_GROWING(&ledger->sites, block.site);
    site->allocations++;
    ledger->totals.allocations++;
    ++*allocations_of_size(ledger, block.size);
    change_holding(ledger, site, block.size, 1, block.time);
}

void ledger_retract(struct ledger *ledger, struct heap *heap, struct block *block, nanoseconds time)
{
    struct block retracted = heap_remove(heap, block);
    struct site *site = take_off_books(ledger, &retracted, time);
    if (site) {
        site->allocations--;
        ledger->totals.allocations--;
        --*allocations_of_size(ledger, retracted.size);
    }
}

void ledger_book_trim(struct ledger *ledger, const struct block *block, uint64_t bytes,
                      unsigned pieces, nanoseconds time)
{
    note_peak(ledger);
    if (block->site != SITE_HIDDEN)
        change_holding(ledger, &ledger->sites.items[block->site], -bytes, pieces - 1, time);
}

void ledger_exec(struct ledger *ledger, int32_t pid, nanoseconds time)
{
    struct heap *heap = *heap_slot(ledger, pid);
    if (!heap)
        return;
    note_peak(ledger);
    HEAP_FOR_EACH_BLOCK(block, heap) {
        take_off_books(ledger, block, time);
        ledger->totals.discarded_by_exec++;
    }
    heap_clear(heap);
}

void ledger_finish(struct ledger *ledger)
{
    note_peak(ledger);
}

uint64_t ledger_allocations_of_size(const struct ledger *ledger, uint64_t size)
{
    uint32_t id = number_set_find(&ledger->sizes, size);
    return id == NO_ID ? 0 : ledger->allocations_of_size.items[id];
}
