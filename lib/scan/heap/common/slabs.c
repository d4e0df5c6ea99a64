#include "scan/heap/common/slabs.h"

#include <inttypes.h>

#define MOST_SLOTS 65535
/* Records take more than a byte for so many slots, even if those are all untouched. */
#define SLOTS_FOR_BYTE 4

void slab_walk_init(struct slab_walk *walk, const struct process_image *image,
                    struct heap_layout *layout, uint64_t record_size)
{
    *walk = (struct slab_walk){.image = image,
                               .layout = layout,
                               .reader.image = image,
                               .in_hand = gather_words_in_hand(image, 1),
                               .record_size = record_size,
                               .is_changing = image->snapshot == SNAPSHOT_NONE};
}

void slab_walk_deinit(struct slab_walk *walk)
{
    ARRAY_FREE(&walk->in_hand);
    ARRAY_FREE(&walk->slabs);
    ARRAY_FREE(&walk->pools);
    ARRAY_FREE(&walk->books);
    ARRAY_FREE(&walk->holes);
    ARRAY_FREE(&walk->faults);
    ARRAY_FREE(&walk->is_free);
    ARRAY_FREE(&walk->links);
}

static uint32_t thread_at_record(const struct slab_walk *walk, uint64_t record, enum grip least)
{
    return thread_at(&walk->in_hand, (struct address_range){record, record + walk->record_size},
                     least);
}

void slabs_add_fault(struct slab_walk *walk, uint64_t record, struct address_range pages)
{
    ARRAY_PUSH(&walk->faults, (struct slab_fault){record, pages});
}

static bool makes_sense(const struct slab_walk *walk, const struct slab *slab)
{
    const struct address_range pages = slab->pages;
    return pages.start <= slab->first && slab->first < pages.end && pages.end < HIGHEST_ADDRESS &&
           slab->count > 0 && slab->count <= MOST_SLOTS && slab->stride >= WORD_SIZE &&
           (slab->first | slab->stride) % WORD_SIZE == 0 &&
           slab->stride <= (pages.end - slab->first) / slab->count &&
           image_region_at(walk->image, pages.start) &&
           image_region_at(walk->image, pages.end - 1) &&
           walk->is_free.count * MASK_WORDS < SLOTS_FOR_BYTE * (walk->image->rss + MIB);
}

/* A thread may have counted a slot as given, and so far have only its number or its offset. */
static void hold_slots_by_number(struct slab_walk *walk, const struct slab *slab)
{
    const uint32_t thread = thread_at_record(walk, slab->record, GRIP_REGISTER);
    if (thread == NO_THREAD)
        return;
    AUTO_FREE word_array offsets = {0};
    ARRAY_PUSH(&offsets, 0); /* a register that has that is not listed */
    ARRAY_FOR_EACH(word, &walk->image->threads.items[thread].registers) {
        ARRAY_PUSH(&offsets, *word % slab->stride == 0 ? *word : 0);
        ARRAY_PUSH(&offsets, *word < slab->count ? *word * slab->stride : 0);
    }
    ARRAY_FOR_EACH(offset, &offsets)
        if (*offset < slab->count * slab->stride)
            ARRAY_PUSH(&walk->layout->in_transit,
                       (struct blocks_in_transit){slab->first + *offset, slab->first + *offset + 1,
                                                  thread});
}

struct slab *slabs_add(struct slab_walk *walk, struct slab slab)
{
    if (!LAYOUT_HAS_ROOM(walk->layout, &walk->slabs))
        return NULL;
    if (!makes_sense(walk, &slab)) {
        slabs_add_fault(walk, slab.record, slab.pages);
        return NULL;
    }
    /* For a large block it may even wait for a lock before it works out the address. */
    slab.thread = slab.count == 1 ? thread_at_record(walk, slab.record, GRIP_FRAME) : NO_THREAD;
    if (walk->has_bitmaps)
        hold_slots_by_number(walk, &slab);
    slab.first_bit = walk->is_free.count * MASK_WORDS;
    ARRAY_AT_GROWING(&walk->is_free, walk->is_free.count + (slab.count - 1) / MASK_WORDS);
    walk->links.count = 0;
    return ARRAY_PUSH(&walk->slabs, slab);
}

static bool is_free(const struct slab_walk *walk, const struct slab *slab, uint64_t slot)
{
    return walk->is_free.items[(slab->first_bit + slot) / MASK_WORDS] >> slot % MASK_WORDS & 1;
}

static void take_slot(struct slab_walk *walk, const struct slab *slab, uint64_t slot)
{
    walk->is_free.items[(slab->first_bit + slot) / MASK_WORDS] |= UINT64_C(1) << slot % MASK_WORDS;
}

void slab_set_free(struct slab_walk *walk, struct slab *slab, uint32_t slot)
{
    slab->free += !is_free(walk, slab, slot);
    take_slot(walk, slab, slot);
}

/* NO_ID unless a slot that is not yet free starts there. */
static uint32_t slot_at(const struct slab_walk *walk, const struct slab *slab, uint64_t address)
{
    const uint64_t slot = (address - slab->first) / slab->stride;
    return slot < slab->count && address == slab->first + slot * slab->stride &&
                   !is_free(walk, slab, slot)
               ? (uint32_t)slot
               : NO_ID;
}

/* A list may jump between pages, and the reader is fast only in order. */
bool slab_take_list(struct slab_walk *walk, struct slab *slab, uint64_t head)
{
    while (head != 0 && walk->links.count < slab->count) {
        const uint64_t slot = slab->first + walk->links.count * slab->stride;
        ARRAY_PUSH(&walk->links, read_word(&walk->reader, slot));
    }
    for (uint32_t slot; head != 0; head = walk->links.items[slot]) {
        if ((slot = slot_at(walk, slab, head)) == NO_ID)
            return false;
        slab_set_free(walk, slab, slot);
    }
    return true;
}

void slab_check(struct slab_walk *walk, struct slab *slab, bool is_sound)
{
    if (is_sound || walk->is_changing)
        return;
    slab->thread = thread_at_record(walk, slab->record, GRIP_FRAME);
    if (slab->thread == NO_THREAD) {
        slabs_add_fault(walk, slab->record, slab->pages);
        walk->slabs.count--;
    }
}

static int compare_slabs(const void *left, const void *right)
{
    return COMPARE(((const struct slab *)left)->pages.start,
                   ((const struct slab *)right)->pages.start);
}

/* Such a record is damaged, and would hide the modules' variables. */
static void drop_pools_over_modules(struct slab_walk *walk)
{
    AUTO_FREE range_array code = {0};
    ARRAY_FOR_EACH(region, &walk->image->regions)
        if (region->file && region->is_executable)
            ranges_extend(&code, (struct address_range){region->start, region->end});
    ARRAY_KEEP_IF(pool, &walk->pools, ranges_overlap(&code, pool->start, pool->end) == 0);
}

/* One that begins inside another is an old record, in what is now a block. */
void slabs_sort(struct slab_walk *walk)
{
    drop_pools_over_modules(walk);
    ARRAY_SORT(&walk->slabs, compare_slabs);
    uint64_t end = 0;
    ARRAY_KEEP_IF(slab, &walk->slabs, slab->pages.start >= end && (end = slab->pages.end));
}

range_array slabs_other_memory(struct slab_walk *walk)
{
    range_array rest = image_mappings(walk->image);
    AUTO_FREE range_array pages = {0};
    ARRAY_FOR_EACH(slab, &walk->slabs)
        ranges_extend(&pages, slab->pages);
    ranges_merge(&walk->pools);
    ranges_subtract(&rest, &pages);
    ranges_subtract(&rest, &walk->pools);
    return rest;
}

static struct slab *slab_around(const struct slab_walk *walk, uint64_t address)
{
    const size_t before = ARRAY_COUNT_UP_TO(&walk->slabs, first, address);
    struct slab *slab = before > 0 ? &walk->slabs.items[before - 1] : NULL;
    return slab && address < slab->first + slab->count * slab->stride ? slab : NULL;
}

struct slab *slab_of_block(const struct slab_walk *walk, uint64_t address)
{
    struct slab *slab = slab_around(walk, address);
    return slab && slot_at(walk, slab, address) != NO_ID ? slab : NULL;
}

void slab_set_cached(struct slab_walk *walk, struct slab *slab, uint64_t address)
{
    take_slot(walk, slab, (address - slab->first) / slab->stride);
    slab->cached++;
}

uint64_t slabs_take_cached_list(struct slab_walk *walk, uint64_t head, uint64_t size)
{
    uint64_t count = 0;
    for (; head != 0; head = read_word(&walk->reader, head), count++) {
        struct slab *slab = slab_of_block(walk, head);
        if (!slab || (size != 0 && slab->stride != size))
            return UINT64_MAX;
        slab_set_cached(walk, slab, head);
    }
    return count;
}

void slabs_take_own_block(struct slab_walk *walk, uint64_t address)
{
    const struct slab *slab = slab_around(walk, address);
    if (slab)
        take_slot(walk, slab, (address - slab->first) / slab->stride);
}

void slabs_hold(struct slab_walk *walk, uint64_t address, uint32_t thread)
{
    const struct slab *slab = slab_around(walk, address);
    if (slab)
        ARRAY_PUSH(&walk->layout->in_transit,
                   (struct blocks_in_transit){address - (address - slab->first) % slab->stride,
                                              address + 1, thread});
}

/* What is untouched is taken to be free slots, as in a slab that is still filling. */
void add_slack_of_slab(const struct process_image *image, struct heap_layout *layout,
                       struct slab_slack slab)
{
    if (slab.free + slab.cached == 0)
        return;
    const uint64_t untouched = slab.pages.end - slab.pages.start - bytes_read_in(image, slab.pages);
    const uint64_t free = slab.free - MIN(slab.free, untouched);
    const uint64_t cached = slab.cached - MIN(slab.cached, untouched - (slab.free - free));
    struct slack *slack = &layout->slack;
    layout->free_bytes += slab.free + slab.cached;
    slack->cached += cached + (slab.in_use == 0 && slab.cached > 0 ? free : 0);
    if (slab.in_use == 0) {
        slack->returnable += slab.cached == 0 ? free : 0;
        return;
    }
    slack->pinned += free;
    slack->cures[CURE_MOVE_PINS].bytes += free;
    slack_add_place(slack, (struct slack_place){slab.size, .bytes = free});
    heap_layout_add_pinning(layout, slab.pages, free);
}

static void add_blocks(struct slab_walk *walk, const struct slab *slab)
{
    uint64_t count = 0;
    for (uint32_t slot = 0; slot < slab->count; slot++) {
        if (!is_free(walk, slab, slot)) {
            blocks_add(&walk->layout->blocks, slab->first + slot * slab->stride, slab->stride);
            count++;
        }
    }
    if (slab->thread != NO_THREAD)
        ARRAY_PUSH(&walk->layout->in_transit,
                   (struct blocks_in_transit){slab->pages.start, slab->pages.end, slab->thread});
    add_slack_of_slab(walk->image, walk->layout,
                      (struct slab_slack){slab->pages, slab->stride, count * slab->stride,
                                          slab->free * slab->stride, slab->cached * slab->stride});
}

void warn_of_faults(struct heap_layout *layout, uint64_t count, uint64_t first_record)
{
    if (count == 0)
        return;
    layout->is_partial = true;
    warnings_add(
        &layout->warnings,
        "%s of %s's records make%s no sense, first at 0x%" PRIx64 ", and the blocks that "
        "they describe are left out. The heap is corrupt, or the allocator's build unknown",
        format_count(count).text, layout->allocator, count == 1 ? "s" : "", first_record);
}

static void report_damage(struct slab_walk *walk)
{
    struct heap_layout *layout = walk->layout;
    ARRAY_KEEP_IF(fault, &walk->faults, !slab_around(walk, fault->record));
    ARRAY_FOR_EACH(fault, &walk->faults)
        ARRAY_PUSH(&walk->holes, fault->pages);
    if (walk->is_changing)
        return;
    ARRAY_KEEP_IF(fault, &walk->faults,
                  thread_at_record(walk, fault->record, GRIP_FRAME) == NO_THREAD);
    warn_of_faults(layout, walk->faults.count, walk->faults.count ? walk->faults.items->record : 0);
    if (walk->broken_lists == 0 || layout->lacks_room)
        return;
    layout->is_partial = layout->is_in_doubt = true;
    warnings_add(&layout->warnings,
                 "a list of %s's free blocks is broken, as by a write after free, so no block is "
                 "proven lost",
                 layout->allocator);
}

void slabs_finish(struct slab_walk *walk, const char *release)
{
    struct heap_layout *layout = walk->layout;
    report_damage(walk);
    range_array *claimed = &layout->claimed;
    ARRAY_FOR_EACH(slab, &walk->slabs) {
        add_blocks(walk, slab);
        ranges_extend(claimed, slab->pages);
    }
    blocks_index(&layout->blocks);
    ranges_merge(&walk->holes);
    ranges_merge(&walk->books);
    ranges_subtract(&walk->books, &walk->holes);
    ARRAY_APPEND(claimed, walk->books.items, walk->books.count);
    ranges_merge(claimed);
    walk->pools.count = layout->lacks_room ? 0 : walk->pools.count;
    ranges_merge(&walk->pools);
    ranges_subtract(&walk->pools, &walk->holes);
    ranges_subtract(&walk->pools, claimed);
    const uint64_t unused = bytes_read_in_ranges(walk->image, &walk->pools);
    layout->free_bytes += unused;
    layout->slack.returnable += unused;
    layout->slack.cures[CURE_RELEASE] = (struct cure){release, unused};
    ARRAY_APPEND(claimed, walk->pools.items, walk->pools.count);
    ranges_merge(claimed);
}
