#include "scan/graph/unaligned.h"

#include "base/parallel.h"

#define JOB_SIZE 4096 /* roots or blocks */

struct find {
    uint32_t target;
    struct link link;
};

typedef ARRAY(struct find) find_array;

enum source {
    IN_ROOTS,
    IN_HELD_BLOCKS, /* by address, which is much faster for many */
    IN_QUEUE,
};

/* A round changes nothing in the graph, so all cores share it. */
struct round {
    const struct heap_graph *graph;
    enum source source;
    size_t first, end;
    find_array *finds; /* one for each job */
};

/* Bit i is set if byte i is zero. */
static unsigned zero_bytes(uint64_t word)
{
    const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
    const uint64_t top_bits = ~(((word & low_bits) + low_bits) | word | low_bits);
    return (unsigned)(top_bits * UINT64_C(0x0002040810204081) >> 56);
}

/* Bit i is set if the eight bytes from byte i on could be a block's address, by where the zeros are
 * in them: two at the top, and not too many. */
static unsigned likely_offsets(const struct block_table *table, unsigned zeros)
{
    unsigned too_small = zeros >> 5;
    if (table->lowest >> 40 == 0)
        too_small &= zeros >> 4 & zeros >> 3 & zeros >> 2;
    return zeros >> 7 & zeros >> 6 & ~too_small & 0xfe;
}

static void search_bytes(const struct block_table *table, const uint64_t *words, size_t count,
                         uint32_t parent, uint64_t first_word, find_array *finds)
{
    unsigned zeros = count > 0 ? zero_bytes(words[0]) : 0;
    for (size_t i = 0; i + 1 < count; i++, zeros >>= 8) {
        zeros |= zero_bytes(words[i + 1]) << 8;
        for (unsigned left = likely_offsets(table, zeros); UNLIKELY(left); left &= left - 1) {
            uint64_t address;
            memcpy(&address, (const char *)&words[i] + __builtin_ctz(left), sizeof address);
            if (!blocks_may_hold(table, address) || address % WORD_SIZE != 0)
                continue;
            uint32_t target = blocks_find_start(table, address);
            if (target != NO_BLOCK && table->list.items[target].state == BLOCK_UNSEEN)
                ARRAY_PUSH(finds, (struct find){target, link_from(parent, first_word + i)});
        }
    }
}

static void do_job(void *context, size_t job)
{
    const struct round *round = context;
    const struct heap_graph *graph = round->graph;
    const struct block_table *table = &graph->layout.blocks;
    struct word_reader reader = {.image = graph->image};
    const size_t first = round->first + job * JOB_SIZE;
    for (uint32_t i = (uint32_t)first; i < MIN(round->end, first + JOB_SIZE); i++) {
        if (round->source == IN_ROOTS) {
            const struct root *root = &graph->roots.items[i];
            if (root->start)
                search_bytes(table, root->words, root->count, i, 0, &round->finds[job]);
            continue;
        }
        const uint32_t index = round->source == IN_QUEUE ? graph->order[i] : i;
        const struct scan_block *block = &table->list.items[index];
        for (struct stretch part = {.end = block->start};
             block->state == BLOCK_HELD && reader_next_stretch(&reader, block_end(block), &part);)
            search_bytes(table, part.words, stretch_count(&part), index,
                         (part.start - block->start) / WORD_SIZE, &round->finds[job]);
    }
}

static void run_round(struct search *search, enum source source, size_t first, size_t end)
{
    if (search->queued == search->graph->layout.blocks.list.count)
        return;
    const size_t jobs = (end - first + JOB_SIZE - 1) / JOB_SIZE;
    AUTO_FREE find_array *finds = must_alloc(jobs, sizeof *finds);
    run_in_parallel(jobs, do_job, &(struct round){search->graph, source, first, end, finds});
    for (size_t i = 0; i < jobs; i++)
        ARRAY_FREE_EACH(find, &finds[i],
                        search_see_weakly(search, find->target, find->link, source == IN_ROOTS));
    search_weakly_seen(search);
}

void follow_unaligned_pointers(struct search *search)
{
    run_round(search, IN_ROOTS, 0, search->graph->roots.count);
    uint32_t done = search->queued;
    run_round(search, IN_HELD_BLOCKS, 0, search->graph->layout.blocks.list.count);
    while (done < search->queued) {
        const uint32_t first = done;
        done = search->queued;
        run_round(search, IN_QUEUE, first, done);
    }
}
