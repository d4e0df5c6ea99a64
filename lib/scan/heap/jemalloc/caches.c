#include "scan/heap/jemalloc/caches.h"

#include "scan/heap/common/threads.h"

#define BIN_WORDS 3
#define BIN_SIZE (BIN_WORDS * WORD_SIZE)
#define LARGEST_STACK (64 * KIB)
#define FEWEST_BINS 24
#define TELLING_BINS 4 /* whose blocks get larger from one to the next */
#define MOST_BINS 128
#define GUARD UINT64_C(0x7a7a7a7a7a7a7a7a) /* since 5.3, before the first stack */
#define GAP_IN_ROW 512 /* 5.2 has other members before the bins of large classes */

/* Its valid entries are from `head` to `empty`, and old ones from `full` to `head`. */
struct bin {
    uint64_t place;
    uint64_t full, head, empty;
};

struct row {
    struct bin bins[MOST_BINS];
    size_t count;
};

static bool follows_closely(uint64_t first, uint64_t second)
{
    return second - first - 1 < LARGEST_STACK && (first | second) % WORD_SIZE == 0;
}

/* An empty stack and a full one after it have the same head. */
static bool may_be_three_bins(uint64_t first, uint64_t second, uint64_t third)
{
    return first >= LARGEST_STACK && first <= second && second <= third &&
           follows_closely(first, third);
}

void keep_jemalloc_caches(struct raw_part *raw)
{
    const size_t count = raw->size / WORD_SIZE;
    for (size_t i = 0; i < count; i += PAGE_WORDS)
        if (raw->words[i] == GUARD)
            raw_keep(raw, i);
    for (size_t mask = count / MASK_WORDS; mask-- > 0;) {
        for (uint64_t left = raw->kept[mask]; left; left &= left - 1) {
            const size_t i = mask * MASK_WORDS + (size_t)__builtin_ctzll(left);
            if (i >= 2 * BIN_WORDS && may_be_three_bins(raw->words[i - 2 * BIN_WORDS],
                                                        raw->words[i - BIN_WORDS], raw->words[i]))
                raw_keep_all(raw, i - MIN(i, 3 * BIN_WORDS), 4 * BIN_WORDS);
        }
    }
}

/* Each of these two reads the bin whose pointer is at `at`, if it can follow that stack. */
typedef bool bin_reader(struct word_reader *reader, uint64_t at, uint64_t before, struct bin *bin);

/* The pointer is to the head, and the ends are known by their low 16 bits. */
static bool read_bin_of_5_3(struct word_reader *reader, uint64_t at, uint64_t before,
                            struct bin *bin)
{
    const uint64_t head = read_word(reader, at);
    const uint64_t marks = read_word(reader, at + 2 * WORD_SIZE);
    *bin = (struct bin){at, head - (uint16_t)(head - (marks >> 16)), head,
                        head + (uint16_t)((marks >> 32) - head)};
    return head >= LARGEST_STACK && follows_closely(bin->full, bin->empty) &&
           (before == 0 || bin->full == before);
}

/* The pointer is to the empty end, and the number of entries comes before it. */
static bool read_bin_of_5_2(struct word_reader *reader, uint64_t at, uint64_t before,
                            struct bin *bin)
{
    const uint64_t empty = read_word(reader, at);
    const uint64_t counts = read_word(reader, at - 2 * WORD_SIZE);
    const uint64_t head = empty - (counts >> 32) * WORD_SIZE;
    *bin = (struct bin){at - 2 * WORD_SIZE, before ?: head, head, empty};
    return empty >= LARGEST_STACK && follows_closely(before ?: head - WORD_SIZE, empty) &&
           bin->full <= head && head <= empty && (uint32_t)(counts + 1) <= LARGEST_STACK;
}

static void read_row(struct word_reader *reader, uint64_t at, bin_reader *read_bin, struct row *row)
{
    for (; row->count < MOST_BINS; row->count++, at += BIN_SIZE)
        if (!read_bin(reader, at, row->count > 0 ? row->bins[row->count - 1].empty : 0,
                      &row->bins[row->count]))
            return;
}

static bool find_row(struct word_reader *reader, uint64_t at, bool has_5_2, struct row *row)
{
    row->count = 0;
    read_row(reader, at, read_bin_of_5_3, row);
    if (row->count >= FEWEST_BINS || !has_5_2)
        return row->count >= FEWEST_BINS;
    row->count = 0;
    read_row(reader, at, read_bin_of_5_2, row);
    const size_t small = row->count;
    for (uint64_t gap = 0; small >= FEWEST_BINS && row->count == small && gap < GAP_IN_ROW;
         gap += WORD_SIZE)
        read_row(reader, at + small * BIN_SIZE + gap, read_bin_of_5_2, row);
    return small >= FEWEST_BINS;
}

/* While a thread fills or empties a stack, its entries say nothing: another thread may have got one
 * of the blocks since. */
static uint32_t thread_at_bin(const struct slab_walk *walk, const struct bin *bin)
{
    const uint32_t thread = thread_at(
        &walk->in_hand, (struct address_range){bin->place, bin->place + BIN_SIZE}, GRIP_FRAME);
    return thread != NO_THREAD
               ? thread
               : thread_at(&walk->in_hand, (struct address_range){bin->full, bin->empty},
                           GRIP_FRAME);
}

static bool is_of_live_thread(const struct process_image *image, uint64_t address)
{
    ARRAY_FOR_EACH(thread, &image->threads) {
        const struct address_range tls = find_thread_areas(image, thread).tls;
        if (tls.start <= address && address < tls.end)
            return true;
    }
    return false;
}

/* An ended thread leaves a row without entries, whose stacks may be the program's memory by now. */
static bool is_cache(struct slab_walk *walk, const struct row *row)
{
    uint64_t fitting = 0;
    uint64_t others = 0;
    uint64_t smallest = 0;
    unsigned filled = 0;
    for (const struct bin *bin = row->bins; bin < row->bins + row->count; bin++) {
        uint64_t size = 0;
        for (uint64_t at = bin->head; at < bin->empty && others <= fitting + MOST_BINS;
             at += WORD_SIZE) {
            const struct slab *slab = slab_of_block(walk, read_word(&walk->reader, at));
            size = size ?: slab && slab->stride > smallest ? slab->stride : 0;
            ++*(slab && slab->stride == size ? &fitting : &others);
        }
        smallest = size ?: smallest;
        filled += size > 0;
    }
    const bool is_guarded = read_word(&walk->reader, row->bins[0].full - WORD_SIZE) == GUARD;
    if (fitting > others && (is_guarded || filled >= TELLING_BINS))
        return true;
    return (fitting > others || (others == 0 && is_guarded)) &&
           is_of_live_thread(walk->image, row->bins[0].place);
}

static void take_bin(struct slab_walk *walk, const struct bin *bin)
{
    const uint32_t thread = thread_at_bin(walk, bin);
    const bool may_be_filling = thread != NO_THREAD && bin->head == bin->empty;
    for (uint64_t at = may_be_filling ? bin->full : bin->head; at < bin->empty; at += WORD_SIZE) {
        const uint64_t address = read_word(&walk->reader, at);
        struct slab *slab = slab_of_block(walk, address);
        if (thread != NO_THREAD)
            slabs_hold(walk, address, thread);
        else if (slab)
            slab_set_cached(walk, slab, address);
    }
}

/* Returns where to go on. */
static uint64_t try_row(struct slab_walk *walk, uint64_t at, bool has_5_2)
{
    struct row row;
    if (!find_row(&walk->reader, at, has_5_2, &row))
        return at;
    if (is_cache(walk, &row)) {
        for (size_t i = 0; i < row.count; i++)
            take_bin(walk, &row.bins[i]);
        slabs_take_own_block(walk, row.bins[1].full);
    }
    return row.bins[row.count - 1].place + BIN_SIZE;
}

void take_jemalloc_caches(struct slab_walk *walk, bool has_5_2)
{
    struct word_reader reader = {.image = walk->image};
    uint64_t passed = 0;
    FOR_EACH_KEPT_WORD(at, &reader, 0, UINT64_MAX)
        if (at >= passed &&
            may_be_three_bins(read_word(&reader, at), read_word(&reader, at + BIN_SIZE),
                              read_word(&reader, at + 2 * BIN_SIZE)))
            passed = try_row(walk, at, has_5_2);
}
