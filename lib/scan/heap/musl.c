/* musl 1.2 keeps blocks in the slots of groups, each with a record that has masks of its free
 * slots. A small group is itself in a slot of a larger one. A block has a header of four bytes, may
 * begin further into its slot, and knows the size that was asked for:
 *
 *     group -> | record | ... | header | block | ... | spare count | header | block ... */
#include "scan/heap/musl.h"

#include "arch/arch.h"
#include "scan/heap/common/slabs.h"
#include "scan/heap/common/variables.h"

#define UNIT UINT64_C(16)
#define HEADER_SIZE 4
#define RECORDS_IN_AREA 101
#define AREAS_IN_CONTEXT                                                                     \
    7                  /* the word that leads to them, counted from the one after the secret \
                        */
#define IS_ELSEWHERE 7 /* in place of the spare bytes: the block begins further on */
#define HAS_SPARE_COUNT 5
#define MOST_NESTING 8
#define MOST_UNUSED (128 * KIB) /* at the end of a group's own mapping */
#define FAULTS_FOR_THREAD 3     /* a slot, and the groups that it is made in */

/* clang-format off */
static const uint16_t units_of_class[] = {
       1,    2,    3,    4,    5,    6,    7,    8,    9,   10,   12,   15,
      18,   20,   25,   31,   36,   42,   50,   63,   72,   84,  102,  127,
     146,  170,  204,  255,  292,  340,  409,  511,  584,  682,  818, 1023,
    1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};
/* clang-format on */

struct record {
    uint64_t previous, next, group;
    uint32_t available, freed;
    uint64_t last_slot : 5, may_be_freed : 1, class : 6, mapped_pages : 52;
};

/* One page. */
struct area {
    uint64_t secret, next;
    uint32_t count;
    struct record records[RECORDS_IN_AREA];
};

struct header {
    uint32_t before; /* the spare count of the slot before, or a far offset */
    uint8_t is_far;  /* the offset is that word */
    uint8_t slot : 5, spare : 3;
    uint16_t offset; /* in units, from the group's first slot */
};

struct group {
    uint64_t start, stride, place;
    uint32_t count, free;
    uint64_t mapped_bytes;
};

struct musl_walk {
    struct slab_walk common;
    ARRAY(struct group) groups; /* sorted */
    const struct group *next;   /* the first that has not been taken */
    uint64_t faults, first_fault, last_fault;
    uint32_t thread_at_work; /* one that may be inside the allocator */
};

static bool is_area(struct word_reader *reader, uint64_t start, uint64_t secret)
{
    return start % PAGE == 0 && read_word(reader, start) == secret &&
           (uint32_t)read_word(reader, start + offsetof(struct area, count)) == RECORDS_IN_AREA;
}

/* Its variables begin with a secret, which each area of records repeats. On some processors the
 * size of a page comes next, and then a flag. */
static bool recognize(const struct process_image *image, struct sighting *sighting)
{
    AUTO_FREE range_array ranges = find_variables(image);
    struct word_reader reader = {.image = image};
    struct word_reader areas = {.image = image};
    ARRAY_FOR_EACH(range, &ranges) {
        FOR_EACH_KEPT_WORD(at, &reader, range->start, range->end) {
            if ((uint32_t)read_word(&reader, at) != 1)
                continue;
            const uint64_t before = read_word(&reader, at - WORD_SIZE);
            const uint64_t secret =
                is_page_size(before) ? read_word(&reader, at - 2 * WORD_SIZE) : before;
            const uint64_t head = at + (AREAS_IN_CONTEXT - 1) * WORD_SIZE;
            if (secret > UINT32_MAX && is_area(&areas, read_word(&reader, head), secret)) {
                sighting->variables = (struct address_range){head, head + WORD_SIZE};
                return true;
            }
        }
    }
    return false;
}

static void keep_records(const struct word_filter *filter, const struct sighting *sighting,
                         struct raw_part *raw)
{
    (void)filter, (void)sighting;
    for (size_t mask = 0; mask < raw->size / WORD_SIZE / MASK_WORDS; mask++) {
        const uint64_t *words = &raw->words[mask * MASK_WORDS];
        uint64_t headers = 0;
        for (unsigned i = 1; i < MASK_WORDS; i += 2)
            headers |= (uint64_t)((words[i] != 0) & ((words[i] >> 32 & 0xfe) == 0)) << i;
        raw->kept[mask] |= headers;
        if (mask % PAGE_MASKS == 0 && (uint32_t)words[2] == RECORDS_IN_AREA && words[1] % PAGE == 0)
            raw_keep_all(raw, mask * MASK_WORDS, PAGE_WORDS);
    }
}

static void note_fault(struct musl_walk *walk, uint64_t place)
{
    if (walk->faults == 0)
        walk->first_fault = place;
    walk->faults += place != walk->last_fault;
    walk->last_fault = place;
}

/* A thread takes a slot long before it writes the header, and may know it only by its number. */
static bool has_more_faults_than_threads_make(const struct musl_walk *walk)
{
    const struct process_image *image = walk->common.image;
    uint64_t most = 0;
    ARRAY_FOR_EACH(thread, &image->threads)
        most += may_be_in_allocator(image, thread) ? FAULTS_FOR_THREAD : 0;
    return walk->faults > most && !walk->common.is_changing;
}

static void add_group(struct musl_walk *walk, uint64_t place, const struct record *record)
{
    const uint64_t mapped_bytes = record->mapped_pages * PAGE;
    const uint64_t stride = record->last_slot == 0 && mapped_bytes > 0 ? mapped_bytes - UNIT
                            : record->class < COUNT_OF(units_of_class)
                                ? units_of_class[record->class] * UNIT
                                : 0;
    const uint32_t count = record->last_slot + 1U;
    if (stride > 0 && stride < HIGHEST_ADDRESS && record->group % UNIT == 0 &&
        record->group < HIGHEST_ADDRESS &&
        (mapped_bytes == 0 || mapped_bytes - (UNIT + count * stride) < MOST_UNUSED) &&
        image_region_at(walk->common.image, record->group + count * stride))
        ARRAY_PUSH(&walk->groups, (struct group){record->group, stride, place, count,
                                                 record->available | record->freed, mapped_bytes});
    else
        note_fault(walk, place);
}

static int compare_groups(const void *left, const void *right)
{
    return COMPARE(((const struct group *)left)->start, ((const struct group *)right)->start);
}

static void find_groups(struct musl_walk *walk, uint64_t start)
{
    struct word_reader reader = {.image = walk->common.image};
    CLEANUP(number_set_deinit) struct number_set seen = {0};
    const uint64_t secret = read_word(&reader, start);
    for (size_t count = 0;
         is_area(&reader, start, secret) && number_set_intern(&seen, start) == count; count++) {
        struct area area;
        read_bytes(&reader, start, &area, sizeof area);
        ranges_extend(&walk->common.layout->claimed, (struct address_range){start, start + PAGE});
        for (size_t i = 0; i < RECORDS_IN_AREA; i++)
            if (area.records[i].group != 0 && LAYOUT_HAS_ROOM(walk->common.layout, &walk->groups))
                add_group(walk, start + offsetof(struct area, records) + i * sizeof *area.records,
                          &area.records[i]);
        start = area.next;
    }
    ARRAY_SORT(&walk->groups, compare_groups);
}

static struct header header_of(struct word_reader *reader, uint64_t block)
{
    struct header header;
    const uint64_t word = read_word(reader, block - WORD_SIZE);
    memcpy(&header, &word, sizeof header);
    return header;
}

/* For extreme alignment the way from the slot's start to the block does not fit in its header. */
static uint64_t find_far_block(struct word_reader *reader, uint64_t first, uint64_t start,
                               uint64_t end)
{
    for (; start < end; start += UNIT << 16) {
        const struct header header = header_of(reader, start);
        if (header.is_far && first + header.before * UNIT == start)
            return start;
    }
    return 0;
}

/* False if its headers make no sense, as while it is being given out or taken back. */
static bool read_block(struct word_reader *reader, const struct group *group, uint32_t slot,
                       struct scan_block *block)
{
    const uint64_t first = group->start + UNIT;
    const uint64_t end = first + (slot + 1) * group->stride - HEADER_SIZE;
    uint64_t start = first + slot * group->stride;
    struct header header = header_of(reader, start);
    if (header.spare == IS_ELSEWHERE && header.slot == 0) {
        start += header.offset * UNIT;
        header = header_of(reader, start);
    }
    if (header.is_far || first + header.offset * UNIT != start) {
        start = group->count == 1 ? find_far_block(reader, first, start, end) : 0;
        header = header_of(reader, start);
    }
    const uint64_t spare = header.spare == HAS_SPARE_COUNT
                               ? header_of(reader, end + HEADER_SIZE).before
                               : header.spare;
    *block = (struct scan_block){start, end - spare - start};
    return start > 0 && start + spare <= end && header.slot == slot &&
           header.spare <= HAS_SPARE_COUNT;
}

static uint64_t end_of_slots(const struct group *group)
{
    return group->start + UNIT + group->count * group->stride;
}

/* Whether the next group lies in that range, and leads back to its record. */
static bool has_next_group(struct musl_walk *walk, struct address_range range)
{
    const struct group *end = walk->groups.items + walk->groups.count;
    while (walk->next < end && walk->next->start < range.start)
        walk->next++;
    return walk->next < end && end_of_slots(walk->next) <= range.end &&
           read_word(&walk->common.reader, walk->next->start) == walk->next->place;
}

/* Zeros pass for the first slot's header. The thread that is yet to write it has the group in hand,
 * or has just made the group and has not let another take a slot. */
static void hold_if_unwritten(struct musl_walk *walk, const struct group *group)
{
    const uint64_t first = group->start + UNIT;
    if (read_word(&walk->common.reader, first - WORD_SIZE) >> 32 != 0)
        return;
    uint32_t thread = thread_at(
        &walk->common.in_hand,
        (struct address_range){group->place, group->place + sizeof(struct record)}, GRIP_FRAME);
    if (thread == NO_THREAD && group->free == (UINT64_C(1) << group->count) - 2)
        thread = walk->thread_at_work;
    if (thread != NO_THREAD)
        ARRAY_PUSH(&walk->common.layout->in_transit,
                   (struct blocks_in_transit){first, first + 1, thread});
}

static void take_group(struct musl_walk *walk, struct slab_slack *slack, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_NESTING. */
static void take_slot(struct musl_walk *walk, const struct group *group, uint32_t slot,
                      struct slab_slack *slack, unsigned depth)
{
    struct slab_walk *common = &walk->common;
    const uint64_t start = group->start + UNIT + slot * group->stride;
    struct scan_block block;
    if (depth < MOST_NESTING &&
        has_next_group(walk, (struct address_range){start, start + group->stride})) {
        take_group(walk, slack, depth + 1);
    } else if (read_block(&common->reader, group, slot, &block)) {
        blocks_add(&common->layout->blocks, block.start, block.size);
        slack->size = slack->in_use > 0 ? slack->size : group->stride;
        slack->in_use += group->stride;
    } else {
        note_fault(walk, group->place);
        ARRAY_PUSH(&common->holes, (struct address_range){start, start + group->stride});
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void take_group(struct musl_walk *walk, struct slab_slack *slack, unsigned depth)
{
    const struct group *group = walk->next++;
    for (uint32_t slot = 0; slot < group->count; slot++) {
        if (group->free >> slot & 1)
            slack->free += group->stride;
        else
            take_slot(walk, group, slot, slack, depth);
    }
    hold_if_unwritten(walk, group);
}

static void take_groups(struct musl_walk *walk)
{
    struct heap_layout *layout = walk->common.layout;
    uint64_t passed = 0;
    for (walk->next = walk->groups.items;
         walk->groups.count > 0 && walk->next <= ARRAY_LAST(&walk->groups);) {
        const struct group *group = walk->next;
        if (group->start < passed || !has_next_group(walk, (struct address_range){0, UINT64_MAX})) {
            note_fault(walk, walk->next++->place);
            continue;
        }
        passed = MAX(group->start + group->mapped_bytes, end_of_slots(group));
        struct slab_slack slack = {.pages = {group->start, passed}};
        take_group(walk, &slack, 0);
        add_slack_of_slab(walk->common.image, layout, slack);
        ranges_extend(&layout->claimed, slack.pages);
    }
}

static enum walk_outcome walk_musl(const struct walk_request *request, struct heap_layout *layout)
{
    struct musl_walk walk = {.thread_at_work = NO_THREAD};
    ARRAY_FOR_EACH(thread, &request->image->threads)
        if (may_be_in_allocator(request->image, thread))
            walk.thread_at_work = (uint32_t)(thread - request->image->threads.items);
    slab_walk_init(&walk.common, request->image, layout, sizeof(struct record));
    find_groups(&walk, read_word(&walk.common.reader, request->sighting->variables.start));
    take_groups(&walk);
    blocks_index(&layout->blocks);
    ranges_merge(&layout->claimed);
    ranges_merge(&walk.common.holes);
    ranges_subtract(&layout->claimed, &walk.common.holes);
    if (has_more_faults_than_threads_make(&walk))
        warn_of_faults(layout, walk.faults, walk.first_fault);
    ARRAY_FREE(&walk.groups);
    slab_walk_deinit(&walk.common);
    return layout->claimed.count > 0 ? WALK_DONE : WALK_UNKNOWN;
}

const struct walker musl_walker = {"musl", recognize, keep_records, walk_musl};
