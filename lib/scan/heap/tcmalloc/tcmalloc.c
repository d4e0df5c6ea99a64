/* gperftools maps each page to its span. A span counts as used all slots that are not on its own
 * list, though many are on a thread's or on their way between threads. */
#include "scan/heap/tcmalloc/tcmalloc.h"

#include "scan/heap/common/slabs.h"
#include "scan/heap/common/variables.h"
#include "scan/heap/tcmalloc/variables.h"

#define NEIGHBOURHOOD (4 * MIB) /* of its table of sizes, in which all its variables are */
#define SPAN_WORDS (sizeof(struct span) / WORD_SIZE)
#define MOST_PAGES (UINT64_C(1) << 28)
#define LONGEST_LIST 8192

/* A thread's cache is one of these for each class. */
struct thread_list {
    uint64_t head;
    uint32_t length, low_water, most, overages;
    uint32_t size;
};

#define LIST_WORDS (sizeof(struct thread_list) / WORD_SIZE)

static bool recognize(const struct process_image *image, struct sighting *sighting)
{
    AUTO_FREE range_array ranges = find_variables(image);
    struct tcmalloc_variables found;
    ARRAY_FOR_EACH(range, &ranges) {
        const uint64_t at = find_class_sizes(image, *range, &found);
        if (at == 0)
            continue;
        sighting->variables = (struct address_range){at - MIN(at - range->start, NEIGHBOURHOOD),
                                                     MIN(at + NEIGHBOURHOOD, range->end)};
        sighting->variant =
            find_page_map(image, sighting->variables, &found) ? found.page_shift : 0;
        return true;
    }
    return false;
}

/* Both begin with a number that is small, as words go, and that another follows. */
static void keep_records(const struct word_filter *filter, const struct sighting *sighting,
                         struct raw_part *raw)
{
    const uint64_t *words = raw->words;
    const unsigned shift = sighting->variant;
    for (size_t i = 0; shift > 0 && i + SPAN_WORDS <= raw->size / WORD_SIZE; i++) {
        if (words[i] - 1 >= HIGHEST_ADDRESS >> shift || words[i + 1] - 1 >= MOST_PAGES)
            continue;
        if (sieve_passes(&filter->sieve, words[i] << shift))
            raw_keep_all(raw, i, SPAN_WORDS);
        if (i >= 2 && (uint32_t)words[i] <= LONGEST_LIST && words[i + 1] % WORD_SIZE == 0 &&
            words[i + 1 + LIST_WORDS] - words[i + 1] - 1 < words[i + 1])
            raw_keep_all(raw, i - 2, 2 * LIST_WORDS);
    }
}

struct tcmalloc_walk {
    struct slab_walk slabs;
    struct tcmalloc_variables variables;
};

static void add_span(struct tcmalloc_walk *walk, uint64_t place, const struct span *span)
{
    struct slab_walk *slabs = &walk->slabs;
    const uint64_t start = span->first_page << walk->variables.page_shift;
    const uint64_t length = span->page_count << walk->variables.page_shift;
    const struct address_range pages = {start, start + length};
    ranges_extend(&slabs->books, (struct address_range){place, place + sizeof *span});
    if (span->place != 0) {
        ARRAY_PUSH(&slabs->pools, pages);
        return;
    }
    if (span->class >= walk->variables.class_count) {
        slabs_add_fault(slabs, place, pages);
        return;
    }
    const uint64_t size = span->class ? walk->variables.sizes[span->class] : length;
    struct slab *slab = slabs_add(
        slabs, (struct slab){pages, start, size, place, .count = (uint32_t)(length / size)});
    if (slab && span->class)
        slab_check(slabs, slab,
                   slab_take_list(slabs, slab, span->free_list) &&
                       slab->free + span->used == slab->count);
}

/* While two free spans are joined, the new length may be there before the new start. */
static bool is_half_joined(const struct tcmalloc_walk *walk, struct word_reader *reader,
                           uint64_t place, const struct span *span)
{
    if (span->place == 0)
        return false;
    const uint64_t last = span->first_page + span->page_count - 1;
    const unsigned bits = walk->variables.leaf_bits;
    const uint64_t leaf = read_word(reader, walk->variables.page_map + (last >> bits) * WORD_SIZE);
    return read_word(reader, leaf + last % (UINT64_C(1) << bits) * WORD_SIZE) != place;
}

/* Only a span's first page is sure to lead to it. Returns the page after the last span. */
static uint64_t add_spans_of_leaf(struct tcmalloc_walk *walk, uint64_t leaf, uint64_t first_page,
                                  uint64_t passed)
{
    const struct address_range entries = {leaf, leaf + (WORD_SIZE << walk->variables.leaf_bits)};
    ARRAY_PUSH(&walk->slabs.books, entries);
    struct word_reader reader = {.image = walk->slabs.image};
    struct word_reader records = {.image = walk->slabs.image};
    FOR_EACH_KEPT_WORD(at, &reader, entries.start, entries.end) {
        const uint64_t page = first_page + (at - leaf) / WORD_SIZE;
        const uint64_t place = read_word(&reader, at);
        struct span span;
        if (page >= passed && read_bytes(&records, place, &span, sizeof span) &&
            span.first_page == page && span.page_count - 1 < MOST_PAGES &&
            !is_half_joined(walk, &records, place, &span)) {
            add_span(walk, place, &span);
            passed = page + span.page_count;
        }
    }
    return passed;
}

static void add_spans(struct tcmalloc_walk *walk)
{
    const struct tcmalloc_variables *variables = &walk->variables;
    const struct process_image *image = walk->slabs.image;
    const unsigned shift = variables->page_shift + variables->leaf_bits;
    uint64_t passed = 0;
    uint64_t leaves_left = image->rss / PAGE + 1; /* each has touched a page of its own */
    struct word_reader reader = {.image = image};
    FOR_EACH_KEPT_WORD(at, &reader, variables->page_map,
                       variables->page_map + (HIGHEST_ADDRESS >> shift) * WORD_SIZE) {
        const uint64_t leaf = read_word(&reader, at);
        const uint64_t first_page = (at - variables->page_map) / WORD_SIZE << variables->leaf_bits;
        if (leaves_left > 0) {
            passed = add_spans_of_leaf(walk, leaf, first_page, passed);
            leaves_left--;
        }
    }
}

/* A thread counts a list in before it stores it, and out before it reads it. */
static void take_transfers(struct tcmalloc_walk *walk, uint32_t class)
{
    struct slab_walk *slabs = &walk->slabs;
    const uint64_t place = walk->variables.central_lists + class * sizeof(struct central_list);
    struct central_list list;
    read_bytes(&slabs->reader, place, &list, sizeof list);
    const struct address_range own = {place, place + sizeof list};
    ranges_extend(&slabs->books, own);
    const uint32_t thread = thread_at(&slabs->in_hand, own, GRIP_FRAME);
    const uint32_t count = MIN(list.transfer_count, MOST_TRANSFERS);
    for (uint32_t i = 0; i <= count && i < MOST_TRANSFERS; i++) {
        if (thread != NO_THREAD && i + 1 >= count)
            slabs_hold(slabs, list.transfers[i].head, thread);
        else if (i < count)
            slabs->broken_lists +=
                slabs_take_cached_list(slabs, list.transfers[i].head,
                                       walk->variables.sizes[class]) == UINT64_MAX;
    }
}

static bool read_cache(struct tcmalloc_walk *walk, uint64_t place, struct thread_list *lists)
{
    const struct tcmalloc_variables *variables = &walk->variables;
    read_bytes(&walk->slabs.reader, place, lists, variables->class_count * sizeof *lists);
    for (uint32_t class = 1; class < variables->class_count; class ++)
        if (lists[class].size != variables->sizes[class])
            return false;
    return true;
}

static bool is_as_long_as_it_says(struct slab_walk *slabs, const struct thread_list *list)
{
    uint64_t at = list->head;
    uint32_t left = MIN(list->length, LONGEST_LIST);
    for (; left > 0 && slab_of_block(slabs, at); left--)
        at = read_word(&slabs->reader, at);
    return left == 0 && at == 0;
}

static void try_cache(struct tcmalloc_walk *walk, uint64_t place)
{
    struct slab_walk *slabs = &walk->slabs;
    struct thread_list lists[MOST_CLASSES];
    if (!read_cache(walk, place, lists))
        return;
    const struct address_range own = {place, place + walk->variables.class_count * sizeof *lists};
    ARRAY_PUSH(&slabs->books, own);
    const uint32_t thread = thread_at(&slabs->in_hand, own, GRIP_FRAME);
    for (uint32_t class = 1; class < walk->variables.class_count; class ++) {
        const struct thread_list *list = &lists[class];
        /* A block may be the head before it has its link, and then leads anywhere. */
        if (thread != NO_THREAD && !is_as_long_as_it_says(slabs, list))
            slabs_hold(slabs, list->head, thread);
        else
            slabs->broken_lists +=
                slabs_take_cached_list(slabs, list->head, list->size) != list->length;
    }
}

/* They lie among its other records, and are known by the sizes in them. */
static void take_threads_caches(struct tcmalloc_walk *walk)
{
    const uint64_t first_size = sizeof(struct thread_list) + offsetof(struct thread_list, size);
    AUTO_FREE range_array rest = slabs_other_memory(&walk->slabs);
    struct word_reader reader = {.image = walk->slabs.image};
    ARRAY_FOR_EACH(range, &rest)
        FOR_EACH_KEPT_WORD(at, &reader, range->start, range->end)
            if ((uint32_t)read_word(&reader, at) == walk->variables.sizes[1] &&
                (uint32_t)read_word(&reader, at + sizeof(struct thread_list)) ==
                    walk->variables.sizes[2])
                try_cache(walk, at - first_size);
}

/* Up to 2.16 it drops one object of its own as it starts, which is only a vtable's address. */
static void hold_dropped_object(struct slab_walk *walk, uint64_t variable)
{
    const struct image_region *home = image_region_at(walk->image, variable);
    home -= home && region_may_be_bss(walk->image, home);
    ARRAY_FOR_EACH(slab, &walk->slabs) {
        if (!home || slab->stride != WORD_SIZE)
            continue;
        FOR_EACH_KEPT_WORD(at, &walk->reader, slab->first, slab->pages.end) {
            const struct image_region *region =
                image_region_at(walk->image, read_word(&walk->reader, at));
            if (region && region->file == home->file && !region->is_writable &&
                slab_of_block(walk, at)) {
                slabs_hold(walk, at, 0);
                return;
            }
        }
    }
}

static enum walk_outcome walk_tcmalloc(const struct walk_request *request,
                                       struct heap_layout *layout)
{
    struct tcmalloc_walk walk;
    const struct address_range range = request->sighting->variables;
    if (request->sighting->variant == 0 ||
        !find_class_sizes(request->image, range, &walk.variables) ||
        !find_page_map(request->image, range, &walk.variables))
        return WALK_UNKNOWN;
    slab_walk_init(&walk.slabs, request->image, layout, sizeof(struct span));
    add_spans(&walk);
    slabs_sort(&walk.slabs);
    for (uint32_t class = 1; class < walk.variables.class_count; class ++)
        take_transfers(&walk, class);
    take_threads_caches(&walk);
    hold_dropped_object(&walk.slabs, walk.variables.central_lists);
    slabs_finish(&walk.slabs, "MallocExtension_ReleaseFreeMemory()");
    slab_walk_deinit(&walk.slabs);
    return WALK_DONE;
}

const struct walker tcmalloc_walker = {"tcmalloc", recognize, keep_records, walk_tcmalloc};
