#include "scan/names/spans.h"

#include "base/allocators.h"
#include "process/image/reader.h"

enum {
    TABLE_GAP = 1024,   /* a hash table has empty slots, and an array of structs other members */
    LEAST_TABLE = 32,   /* pointers */
    SURE_TABLE = 512,   /* no stretch of single variables is this long, whatever they point to */
    LEAST_REPEATS = 8,  /* in a table, of each kind of target on average */
    NEIGHBOURHOOD = 16, /* pointers */
};

static void add_span(range_array *spans, const struct unnamed_pointer *first,
                     const struct unnamed_pointer *last)
{
    if (first < last)
        ARRAY_PUSH(spans, (struct address_range){first->at, last->at + WORD_SIZE});
}

static bool are_alike(const struct unnamed_pointer *a, const struct unnamed_pointer *b)
{
    uint64_t smaller = MIN(a->untyped_size, b->untyped_size);
    return a->kind == b->kind ||
           (smaller > 0 && MAX(a->untyped_size, b->untyped_size) == smaller + SPARE_BYTES);
}

/* The head and tail of a list, or the root and the ends of a tree. */
static void add_neighbours(const struct unnamed_pointer *first, const struct unnamed_pointer *end,
                           range_array *spans)
{
    for (const struct unnamed_pointer *last = first; first < end; first = ++last) {
        while (last + 1 < end && are_alike(&last[1], first) && last[1].at == last->at + WORD_SIZE)
            last++;
        add_span(spans, first, last);
    }
}

static bool is_table(const struct unnamed_pointer *first, size_t count)
{
    if (count < LEAST_TABLE || count >= SURE_TABLE)
        return count >= SURE_TABLE;
    CLEANUP(number_set_deinit) struct number_set kinds = {0};
    for (size_t i = 0; i < count; i++)
        number_set_intern(&kinds, first[i].kind);
    return kinds.numbers.count * LEAST_REPEATS <= count;
}

/* How many at one end of a table have no like further in, and so are other variables. */
static size_t count_strangers(const struct unnamed_pointer *edge, ptrdiff_t inward)
{
    for (ptrdiff_t i = 0; i < NEIGHBOURHOOD; i++)
        for (ptrdiff_t other = NEIGHBOURHOOD; other < 2 * NEIGHBOURHOOD; other++)
            if (edge[i * inward].kind == edge[other * inward].kind)
                return (size_t)i;
    return 0;
}

void find_spans(const struct unnamed_pointer *pointers, size_t count, range_array *spans)
{
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && pointers[end].at - pointers[end - 1].at <= TABLE_GAP;)
            end++;
        const struct unnamed_pointer *first = &pointers[start];
        const struct unnamed_pointer *last = &pointers[end - 1];
        if (!is_table(first, end - start)) {
            add_neighbours(first, last + 1, spans);
            continue;
        }
        size_t before = count_strangers(first, 1);
        size_t after = count_strangers(last, -1);
        add_neighbours(first, first + before, spans);
        add_span(spans, first + before, last - after);
        add_neighbours(last + 1 - after, last + 1, spans);
    }
}
