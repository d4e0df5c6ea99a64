#include "heap/ledger.h"

#include "heap/rewind.h"

void ledger_deinit(struct ledger *ledger)
{
    ARRAY_FOR_EACH(heap, &ledger->heaps) {
        heap_clear(*heap);
        free(*heap);
    }
    ARRAY_FOR_EACH(site, &ledger->sites)
        history_deinit(&site->history);
    history_deinit(&ledger->timeline);
    free(ledger->vacancies);
    activity_deinit(&ledger->activity);
    lineages_deinit(&ledger->lineages);
    rewind_destroy(ledger->rewind);
    ARRAY_FREE(&ledger->sites);
    tally_deinit(&ledger->allocations_of_size);
    tally_deinit(&ledger->late_frees);
    ARRAY_FREE(&ledger->processes);
    ARRAY_FREE(&ledger->heaps);
    number_set_deinit(&ledger->pids);
    ARRAY_FREE(&ledger->heap_of_pid);
}

static struct heap *find_heap(const struct ledger *ledger, int32_t pid)
{
    uint32_t id = number_set_find(&ledger->pids, (uint32_t)pid);
    return id == NO_ID ? NULL : ledger->heap_of_pid.items[id];
}

struct heap *ledger_heap(struct ledger *ledger, int32_t pid)
{
    struct heap **slot =
        ARRAY_AT_GROWING(&ledger->heap_of_pid, number_set_intern(&ledger->pids, (uint32_t)pid));
    if (!*slot) {
        *slot = must_alloc(1, sizeof **slot);
        (*slot)->pid = pid;
        (*slot)->index = ledger->heaps.count;
        ARRAY_PUSH(&ledger->heaps, *slot);
        ARRAY_PUSH(&ledger->processes, pid);
    }
    return *slot;
}

void ledger_start_process(struct ledger *ledger, int32_t pid)
{
    uint32_t id = number_set_find(&ledger->pids, (uint32_t)pid);
    if (id == NO_ID)
        return;
    ledger->heap_of_pid.items[id]->is_superseded = true;
    number_set_remove(&ledger->pids, id);
    ARRAY_REMOVE_UNORDERED(&ledger->heap_of_pid, id);
}

void ledger_end_process(struct ledger *ledger, int32_t pid)
{
    struct heap *heap = find_heap(ledger, pid);
    if (!heap)
        return;
    heap_shrink(heap);
    /* The way back to the peak may lead through it. */
    if (heap->table.count > 0 || heap->users > 0 || ledger->rewind)
        return;
    ledger_start_process(ledger, pid);
    (*ARRAY_LAST(&ledger->heaps))->index = heap->index;
    ARRAY_REMOVE_UNORDERED(&ledger->heaps, heap->index);
    heap_clear(heap);
    free(heap);
}

static inline void tell(const struct ledger *ledger, struct change change)
{
    if (UNLIKELY(ledger->observer.notify))
        ledger->observer.notify(ledger->observer.context, ledger, &change);
}

/* Called before each release rather than after each allocation, so that a retracted allocation
 * never counts towards the peak. */
static inline void note_peak(struct ledger *ledger)
{
    struct totals *totals = &ledger->totals;
    if (totals->held.bytes - totals->ended.bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->held.bytes - totals->ended.bytes;
        totals->peak_time = ARRAY_LAST(&ledger->timeline.points)->time;
        if (UNLIKELY(ledger->rewind))
            rewind_checkpoint(ledger);
    }
}

static inline struct site *site_to_change(struct ledger *ledger, stack_id id)
{
    if (UNLIKELY(ledger->rewind))
        rewind_save_site(ledger, id);
    return &ledger->sites.items[id];
}

static uint64_t *count_to_change(struct ledger *ledger, struct tally *tally, uint64_t key)
{
    uint32_t id = tally_intern(tally, key);
    if (UNLIKELY(ledger->rewind))
        rewind_save_count(ledger, tally, id);
    return &tally->counts.items[id];
}

static uint64_t *size_count_to_change(struct ledger *ledger, uint64_t size)
{
    return count_to_change(ledger, &ledger->allocations_of_size, size);
}

static inline struct holding amount_of(const struct ledger *ledger, const struct block *block)
{
    return stands_for(ledger->sampling.interval, block);
}

static inline void change_ended(struct ledger *ledger, struct site *site, struct holding change)
{
    site->ended = holding_plus(site->ended, change);
    ledger->totals.ended = holding_plus(ledger->totals.ended, change);
}

/* The changes may be negative, modulo 2^64. */
static inline void change_holding(struct ledger *ledger, const struct heap *heap, struct site *site,
                                  uint64_t bytes, uint64_t blocks)
{
    site->held.bytes += bytes;
    site->held.blocks += blocks;
    ledger->totals.held.bytes += bytes;
    ledger->totals.held.blocks += blocks;
    if (UNLIKELY(heap->is_ended_child))
        change_ended(ledger, site, (struct holding){bytes, blocks});
}

static inline void record_holding(struct ledger *ledger, struct site *site, nanoseconds time)
{
    bool is_in_crowd = ledger->sites.count > MANY_SITES && site->allocations < BUSY_SITE;
    history_record(&site->history, is_in_crowd ? SITE_HISTORY_POINTS / 4 : SITE_HISTORY_POINTS,
                   time, holding_less(site->held, site->ended));
    history_record(&ledger->timeline, TIMELINE_POINTS, time,
                   holding_less(ledger->totals.held, ledger->totals.ended));
}

void ledger_end_child(struct ledger *ledger, int32_t pid, nanoseconds time)
{
    struct heap *heap = find_heap(ledger, pid);
    if (!heap || heap->is_ended_child)
        return;
    note_peak(ledger);
    heap->is_ended_child = true;
    HEAP_FOR_EACH_BLOCK(block, heap) {
        struct site *site = site_to_change(ledger, block->site);
        change_ended(ledger, site, amount_of(ledger, block));
        record_holding(ledger, site, time);
    }
    if (heap->table.count < FEW_TO_REPLACE)
        older_frees_deinit(&heap->older_frees);
}

static bool is_older_block(const struct ledger *ledger, struct unknown_free freed)
{
    const struct block_filter *filter = &ledger->filter;
    bool is_other_size =
        filter->has_size && freed.chunk != 0 &&
        size_class_of(freed.chunk) != size_class_of(chunk_of_request(filter->size));
    return freed.time >= filter->from && !freed.is_repeat && !is_other_size;
}

OUT_OF_LINE static void note_older_free(struct ledger *ledger, struct heap *heap,
                                        struct unknown_free freed)
{
    if (!is_older_block(ledger, freed))
        return;
    older_frees_add(&heap->older_frees, freed.chunk, freed.time);
    if (!ledger->vacancies)
        ledger->vacancies = must_alloc(1, sizeof *ledger->vacancies);
    uint64_t key = address_key(heap->pid, freed.address);
    *vacancy_slot(ledger->vacancies, key) = (struct vacancy){key, NO_STACK};
}

/* Returns the block's site, or NULL if it was hidden. The caller records the new holding. */
static inline struct site *take_off_books(struct ledger *ledger, struct heap *heap,
                                          const struct block *block, nanoseconds time)
{
    if (block->site == SITE_HIDDEN) {
        if (block->time < ledger->filter.from)
            note_older_free(
                ledger, heap,
                (struct unknown_free){block->address, chunk_of_request(block->size), .time = time});
        return NULL;
    }
    if (UNLIKELY(ledger->rewind))
        rewind_save_block(ledger, heap, block, 0);
    struct site *site = site_to_change(ledger, block->site);
    struct holding amount = amount_of(ledger, block);
    change_holding(ledger, heap, site, -amount.bytes, -amount.blocks);
    return site;
}

static inline void count_free(struct ledger *ledger, struct site *site, const struct block *block,
                              nanoseconds time)
{
    site->frees += amount_of(ledger, block).blocks;
    site->freed_samples++;
    if (time - block->time > site->longest_life) {
        nanoseconds life = activity_between(&ledger->activity, block->time, time);
        site->longest_life = MAX(site->longest_life, life);
    }
    if (UNLIKELY(time - block->time > activity_length(&ledger->activity) / LONG_LIFE_DIVISOR)) {
        if (site->late_frees++ == 0)
            site->first_late_free = time;
        site->last_late_free = time;
        site->last_late_birth = MAX(site->last_late_birth, block->time);
        ++*count_to_change(ledger, &ledger->late_frees, site_and_size(block->site, block->size));
    }
}

/* Returns whether the block was on the books. */
static inline bool book_release(struct ledger *ledger, struct heap *heap, const struct block *block,
                                enum change_kind kind, nanoseconds time)
{
    note_peak(ledger);
    struct site *site = take_off_books(ledger, heap, block, time);
    if (!site)
        return false;
    if (kind != CHANGE_DISCARDED)
        count_free(ledger, site, block, time);
    record_holding(ledger, site, time);
    lineages_forget(&ledger->lineages, block);
    tell(ledger, (struct change){.kind = kind, .heap = heap, .old = block});
    return true;
}

FLATTEN void ledger_book_free(struct ledger *ledger, struct heap *heap, const struct block *block,
                              nanoseconds time)
{
    if (book_release(ledger, heap, block, CHANGE_FREED, time))
        ledger->totals.frees += amount_of(ledger, block).blocks;
}

void ledger_book_unknown_free(struct ledger *ledger, struct heap *heap, struct unknown_free freed)
{
    ledger->totals.unknown_frees += freed.time >= ledger->filter.from;
    note_older_free(ledger, heap, freed);
    tell(ledger, (struct change){.kind = CHANGE_UNKNOWN_FREED,
                                 .heap = heap,
                                 .old = &(struct block){.address = freed.address}});
}

void ledger_retract_unknown_frees(struct ledger *ledger, struct heap *heap, uint64_t count,
                                  struct unknown_free last)
{
    ledger->totals.unknown_frees -= count;
    if (is_older_block(ledger, last))
        older_frees_retract(&heap->older_frees, last.chunk, last.time);
}

OUT_OF_LINE static void retire(struct ledger *ledger, struct heap *heap, struct block *stale,
                               nanoseconds time)
{
    struct block block = heap_remove(heap, stale);
    if (book_release(ledger, heap, &block, CHANGE_REPLACED, time))
        ledger->totals.missed_frees++;
}

/* Makes room for the block, and hides it if it is to be in no account. */
static inline void admit(struct ledger *ledger, struct heap *heap, struct block *block)
{
    struct block *stale = heap_find(heap, block->address);
    if (UNLIKELY(stale))
        retire(ledger, heap, stale, block->time);
    const struct block_filter *filter = &ledger->filter;
    if ((filter->has_size && block->size != filter->size) || block->time < filter->from)
        block->site = SITE_HIDDEN;
    if (UNLIKELY(block->size > INT64_MAX - ledger->totals.held.bytes)) {
        ledger->totals.overflowed = true;
        block->site = SITE_HIDDEN;
    }
    heap_insert(heap, block);
}

static inline void put_on_books(struct ledger *ledger, const struct heap *heap,
                                const struct block *block)
{
    (void)ARRAY_AT_GROWING(&ledger->sites, block->site);
    struct site *site = site_to_change(ledger, block->site);
    struct holding amount = amount_of(ledger, block);
    site->samples++;
    site->allocations += amount.blocks;
    site->allocated_bytes = saturating_add(site->allocated_bytes, amount.bytes);
    ledger->totals.allocations += amount.blocks;
    ledger->latest_position = block->position;
    *size_count_to_change(ledger, block->size) += amount.blocks;
    if (ledger->vacancies)
        site->vacancies_taken +=
            vacancies_take(ledger->vacancies, address_key(heap->pid, block->address), block->site);
    change_holding(ledger, heap, site, amount.bytes, amount.blocks);
    record_holding(ledger, site, block->time);
}

static inline void book_allocation(struct ledger *ledger, struct heap *heap,
                                   const struct block *block)
{
    if (block->site == SITE_HIDDEN)
        return;
    put_on_books(ledger, heap, block);
    tell(ledger, (struct change){.kind = CHANGE_ALLOCATED, .heap = heap, .block = block});
}

FLATTEN void ledger_allocate(struct ledger *ledger, struct heap *heap, struct block block)
{
    admit(ledger, heap, &block);
    book_allocation(ledger, heap, &block);
}

void ledger_resize(struct ledger *ledger, struct heap *heap, const struct block *old,
                   struct block block)
{
    admit(ledger, heap, &block);
    if (old->site == SITE_HIDDEN || block.site == SITE_HIDDEN) {
        ledger_book_free(ledger, heap, old, block.time);
        book_allocation(ledger, heap, &block);
        return;
    }

    /* One step, so that a growing buffer's history does not fall to nothing in between. */
    note_peak(ledger);
    struct site *old_site = take_off_books(ledger, heap, old, block.time);
    count_free(ledger, old_site, old, block.time);
    ledger->totals.frees += amount_of(ledger, old).blocks;
    put_on_books(ledger, heap, &block);
    if (old->site != block.site)
        record_holding(ledger, &ledger->sites.items[old->site], block.time);
    lineages_resize(&ledger->lineages, old, &block);
    tell(ledger, (struct change){CHANGE_RESIZED, heap, old, &block, 0, 0});
}

void ledger_retract(struct ledger *ledger, struct heap *heap, struct block *block, nanoseconds time)
{
    struct block retracted = heap_remove(heap, block);
    if (retracted.site == SITE_HIDDEN)
        return;
    struct site *site = take_off_books(ledger, heap, &retracted, time);
    struct holding amount = amount_of(ledger, &retracted);
    site->samples--;
    site->allocations -= amount.blocks;
    if (site->allocated_bytes != UINT64_MAX)
        site->allocated_bytes -= amount.bytes;
    ledger->totals.allocations -= amount.blocks;
    *size_count_to_change(ledger, retracted.size) -= amount.blocks;
    record_holding(ledger, site, time);
    lineages_forget(&ledger->lineages, &retracted);
    tell(ledger, (struct change){.kind = CHANGE_RETRACTED, .heap = heap, .old = &retracted});
}

void ledger_book_trim(struct ledger *ledger, struct heap *heap, const struct block *block,
                      uint64_t start, uint64_t end, nanoseconds time)
{
    if (block->site == SITE_HIDDEN)
        return;
    note_peak(ledger);
    bool has_head = start > block->address;
    bool has_tail = end < block->address + block->size;
    if (ledger->rewind)
        rewind_save_block(ledger, heap, block, has_tail ? end : 0);
    struct site *site = site_to_change(ledger, block->site);
    bool splits = has_head && has_tail;
    site->allocations += splits;
    ledger->totals.allocations += splits;
    --*size_count_to_change(ledger, block->size);
    if (has_head)
        ++*size_count_to_change(ledger, start - block->address);
    if (has_tail)
        ++*size_count_to_change(ledger, block->address + block->size - end);
    change_holding(ledger, heap, site, start - end, splits);
    record_holding(ledger, site, time);
    tell(ledger, (struct change){CHANGE_TRIMMED, heap, block, NULL, start, end});
}

void ledger_exec(struct ledger *ledger, int32_t pid, nanoseconds time)
{
    struct heap *heap = find_heap(ledger, pid);
    if (!heap)
        return;
    HEAP_FOR_EACH_BLOCK(block, heap) {
        book_release(ledger, heap, block, CHANGE_DISCARDED, time);
        ledger->totals.discarded_by_exec++;
    }
    heap_clear(heap);
}

void ledger_finish(struct ledger *ledger)
{
    note_peak(ledger);
}
