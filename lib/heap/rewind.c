#include "heap/rewind.h"

struct saved_site {
    uint32_t id;
    struct site site; /* its history is not a copy: `last` stands for it */
    struct history_mark last;
};

struct saved_count {
    struct tally *tally;
    uint32_t id;
    uint64_t count;
};

struct saved_block {
    struct heap *heap;
    struct block block;
    uint64_t tail;
    struct history *lineage; /* NULL for most */
};

typedef ARRAY(uint64_t) epoch_array;

struct rewind {
    uint64_t epoch; /* the number of checkpoints so far */
    uint64_t position;
    struct totals totals;
    struct activity activity;
    struct history_mark timeline, work;

    epoch_array site_epochs, size_epochs, late_free_epochs; /* when each was last saved */
    ARRAY(struct saved_site) sites;
    ARRAY(struct saved_count) counts;
    ARRAY(struct saved_block) blocks;
};

struct rewind *rewind_create(void)
{
    return must_alloc(1, sizeof(struct rewind));
}

static void clear_log(struct rewind *rewind)
{
    ARRAY_FOR_EACH(saved, &rewind->blocks) {
        if (saved->lineage)
            history_deinit(saved->lineage);
        free(saved->lineage);
    }
    rewind->sites.count = rewind->counts.count = rewind->blocks.count = 0;
}

void rewind_destroy(struct rewind *rewind)
{
    if (!rewind)
        return;
    clear_log(rewind);
    ARRAY_FREE(&rewind->site_epochs);
    ARRAY_FREE(&rewind->size_epochs);
    ARRAY_FREE(&rewind->late_free_epochs);
    ARRAY_FREE(&rewind->sites);
    ARRAY_FREE(&rewind->counts);
    ARRAY_FREE(&rewind->blocks);
    free(rewind);
}

void rewind_checkpoint(struct ledger *ledger)
{
    struct rewind *rewind = ledger->rewind;
    clear_log(rewind);
    rewind->epoch++;
    rewind->position = ledger->latest_position;
    rewind->totals = ledger->totals;
    rewind->activity = ledger->activity;
    rewind->timeline = history_mark(&ledger->timeline);
    rewind->work = history_mark(&ledger->activity.work);
}

static bool is_first_change(const struct rewind *rewind, epoch_array *epochs, uint32_t id)
{
    uint64_t *epoch = ARRAY_AT_GROWING(epochs, id);
    bool is_first = *epoch != rewind->epoch;
    *epoch = rewind->epoch;
    return is_first;
}

void rewind_save_site(struct ledger *ledger, stack_id site)
{
    struct rewind *rewind = ledger->rewind;
    const struct site *now = &ledger->sites.items[site];
    if (is_first_change(rewind, &rewind->site_epochs, site))
        ARRAY_PUSH(&rewind->sites, (struct saved_site){site, *now, history_mark(&now->history)});
}

void rewind_save_count(struct ledger *ledger, struct tally *tally, uint32_t id)
{
    struct rewind *rewind = ledger->rewind;
    epoch_array *epochs =
        tally == &ledger->late_frees ? &rewind->late_free_epochs : &rewind->size_epochs;
    if (is_first_change(rewind, epochs, id))
        ARRAY_PUSH(&rewind->counts, (struct saved_count){tally, id, tally->counts.items[id]});
}

void rewind_save_block(struct ledger *ledger, struct heap *heap, const struct block *block,
                       uint64_t tail)
{
    struct rewind *rewind = ledger->rewind;
    if (rewind->epoch == 0 || block->position > rewind->position)
        return;
    struct saved_block *saved =
        ARRAY_PUSH(&rewind->blocks, (struct saved_block){heap, *block, tail, NULL});
    const struct history *lineage = lineages_find(&ledger->lineages, block);
    if (lineage) {
        saved->lineage = must_alloc(1, sizeof *saved->lineage);
        saved->lineage->first_time = lineage->first_time;
        ARRAY_APPEND(&saved->lineage->points, lineage->points.items, lineage->points.count);
    }
}

/* Any other block there stays: while realloc runs, its old address may be live twice. */
static void evict_piece(struct heap *heap, uint64_t address, const struct block *whole)
{
    struct block *block = heap_find(heap, address);
    if (block && block->position == whole->position)
        heap_remove(heap, block);
}

static void restore_blocks(struct ledger *ledger)
{
    struct rewind *rewind = ledger->rewind;
    ARRAY_FOR_EACH(heap, &ledger->heaps)
        HEAP_FOR_EACH_BLOCK(block, *heap)
            if (block->position > rewind->position)
                heap_remove(*heap, block);

    /* Backwards, because a range may have been trimmed several times. */
    for (size_t i = rewind->blocks.count; i-- > 0;) {
        const struct saved_block *saved = &rewind->blocks.items[i];
        evict_piece(saved->heap, saved->block.address, &saved->block);
        if (saved->tail)
            evict_piece(saved->heap, saved->tail, &saved->block);
        heap_insert(saved->heap, &saved->block);
        if (saved->lineage) {
            lineages_put(&ledger->lineages, &saved->block, *saved->lineage);
            *saved->lineage = (struct history){0};
        }
    }
}

static void restore_accounts(struct ledger *ledger)
{
    struct rewind *rewind = ledger->rewind;
    ARRAY_FOR_EACH(saved, &rewind->sites) {
        struct site *site = &ledger->sites.items[saved->id];
        saved->site.history = site->history;
        *site = saved->site;
        history_go_back(&site->history, saved->last);
    }
    ARRAY_FOR_EACH(saved, &rewind->counts)
        saved->tally->counts.items[saved->id] = saved->count;

    rewind->activity.work = ledger->activity.work;
    ledger->activity = rewind->activity;
    ledger->totals = rewind->totals;
    history_go_back(&ledger->activity.work, rewind->work);
    history_go_back(&ledger->timeline, rewind->timeline);
    ARRAY_FOR_EACH(heap, &ledger->heaps)
        ARRAY_FOR_EACH(history, &(*heap)->older_frees)
            history_cut(history, ledger->totals.peak_time);
}

void rewind_to_peak(struct ledger *ledger)
{
    if (ledger->rewind->epoch == 0)
        return;
    restore_blocks(ledger);
    restore_accounts(ledger);
    clear_log(ledger->rewind);
}
