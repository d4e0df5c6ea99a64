#include "scan/graph/disguised.h"

#include "base/io/parallel.h"

#define JOB_SIZE 4096 /* roots or blocks */
#define HIGH_ADDRESS (UINT64_C(1) << 40)
#define ALIGNMENT_BITS 3 /* of an address, which a tag may take too */
#define LONGEST_SHIFT 19
#define GUARD_OFFSET 0x30 /* from the thread pointer of x86-64, of what setjmp mixes in */
#define GUARD_ROTATION 17

struct find {
    uint32_t target;
    struct link link;
};

/* What one job has found. */
struct finds {
    ARRAY(struct find) blocks;
    word_array stack_pointers;
};

/* A part of a stack that no thread is using, as far as is known. */
struct dead_stack {
    uint64_t start, end;
    uint32_t root;
};

struct dead_stacks {
    ARRAY(struct dead_stack) list; /* sorted */
    uint64_t guard;                /* or 0 */
};

enum source {
    IN_ROOTS,
    IN_HELD_BLOCKS, /* by address, which is much faster for many */
    IN_QUEUE,
};

/* A round changes nothing in the graph, so all cores share it. */
struct round {
    const struct heap_graph *graph;
    const struct dead_stacks *dead;
    enum source source;
    size_t first, end;
    struct finds *finds; /* one for each job */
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
    if (table->lowest < HIGH_ADDRESS)
        too_small &= zeros >> 4 & zeros >> 3 & zeros >> 2;
    return zeros >> 7 & zeros >> 6 & ~too_small & 0xfe;
}

static void note_if_unseen(const struct block_table *table, uint64_t address, struct link link,
                           struct finds *finds)
{
    if (!blocks_may_hold(table, address) || address % WORD_SIZE != 0)
        return;
    uint32_t target = blocks_find_start(table, address);
    if (target != NO_BLOCK && table->list.items[target].state == BLOCK_UNSEEN)
        ARRAY_PUSH(&finds->blocks, (struct find){target, link});
}

static void note_shifted_by(const struct block_table *table, uint64_t word, int shift,
                            struct link link, struct finds *finds)
{
    note_if_unseen(table, align_down(word >> shift, 1 << ALIGNMENT_BITS), link, finds);
}

/* A high address has one length, so the word's own tells the shift. Among low ones, too many plain
 * numbers would fit some shift, and only whole bytes are tried. */
static void note_shifted(const struct round *round, uint64_t word, struct link link,
                         struct finds *finds)
{
    const struct block_table *table = &round->graph->layout.blocks;
    const int shift = __builtin_clzll(table->highest | 1) - __builtin_clzll(word | 1);
    if (table->highest >= HIGH_ADDRESS && shift > 0 && shift <= LONGEST_SHIFT)
        note_shifted_by(table, word, shift, link, finds);
    for (int bytes = 1; bytes <= 2 && table->lowest < HIGH_ADDRESS; bytes++)
        if (word >> 8 * bytes >= table->lowest && word >> 8 * bytes <= UINT32_MAX &&
            !image_region_at(round->graph->image, word))
            note_shifted_by(table, word, 8 * bytes, link, finds);
}

static const struct dead_stack *dead_stack_at(const struct dead_stacks *dead, uint64_t address)
{
    if (dead->list.count == 0 || address < dead->list.items->start ||
        address >= ARRAY_LAST(&dead->list)->end)
        return NULL;
    const struct dead_stack *stack =
        &dead->list.items[ARRAY_COUNT_UP_TO(&dead->list, start, address) - 1];
    return address < stack->end ? stack : NULL;
}

static void note_stack_pointer(const struct dead_stacks *dead, uint64_t word, struct finds *finds)
{
    const uint64_t unmixed = (word >> GUARD_ROTATION | word << (64 - GUARD_ROTATION)) ^ dead->guard;
    if (dead_stack_at(dead, word))
        ARRAY_PUSH(&finds->stack_pointers, word);
    else if (dead->guard && dead_stack_at(dead, unmixed))
        ARRAY_PUSH(&finds->stack_pointers, unmixed);
}

static void search_bytes(const struct round *round, const uint64_t *words, size_t count,
                         uint32_t parent, uint64_t first_word, struct finds *finds)
{
    const struct block_table *table = &round->graph->layout.blocks;
    unsigned zeros = count > 0 ? zero_bytes(words[0]) : 0;
    for (size_t i = 0; i < count; i++, zeros >>= 8) {
        const struct link link = link_from(parent, first_word + i);
        if (words[i] >= table->lowest) {
            note_shifted(round, words[i], link, finds);
            note_stack_pointer(round->dead, words[i], finds);
        }
        if (i + 1 == count)
            break;
        zeros |= zero_bytes(words[i + 1]) << 8;
        for (unsigned left = likely_offsets(table, zeros); UNLIKELY(left); left &= left - 1) {
            uint64_t address;
            memcpy(&address, (const char *)&words[i] + __builtin_ctz(left), sizeof address);
            note_if_unseen(table, address, link, finds);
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
            if (root->start && !root->is_dead)
                search_bytes(round, root->words, root->count, i, 0, &round->finds[job]);
            continue;
        }
        const uint32_t index = round->source == IN_QUEUE ? graph->order[i] : i;
        const struct scan_block *block = &table->list.items[index];
        for (struct stretch part = {.end = block->start};
             block->state == BLOCK_HELD && reader_next_stretch(&reader, block_end(block), &part);)
            search_bytes(round, part.words, stretch_count(&part), index,
                         (part.start - block->start) / WORD_SIZE, &round->finds[job]);
    }
}

/* Its frames from there up are a root like any other. Returns whether that is news. */
static bool revive_stack(struct search *search, struct dead_stacks *dead, uint64_t stack_pointer)
{
    const struct dead_stack *found = dead_stack_at(dead, stack_pointer);
    if (!found)
        return false;
    struct root *roots = search->graph->roots.items;
    const uint32_t thread = roots[found->root].thread;
    const uint64_t lowest_used = stack_pointer - search->graph->image->arch->thread_state.red_zone;
    ARRAY_FOR_EACH(stack, &dead->list) {
        if (stack < found || roots[stack->root].thread != thread)
            continue;
        stack->end = MAX(stack->start, align_down(lowest_used, WORD_SIZE));
        roots[stack->root].is_dead = false;
        search_root(search, stack->root, (stack->end - stack->start) / WORD_SIZE);
    }
    ARRAY_KEEP_IF(stack, &dead->list, stack->start < stack->end);
    search_finish(search);
    return true;
}

/* Returns whether it has revived a stack. */
static bool run_round(struct search *search, struct dead_stacks *dead, enum source source,
                      size_t first, size_t end)
{
    if (search->queued == search->graph->layout.blocks.list.count)
        return false;
    const size_t jobs = (end - first + JOB_SIZE - 1) / JOB_SIZE;
    AUTO_FREE struct finds *finds = must_alloc(jobs, sizeof *finds);
    run_in_parallel(jobs, do_job, &(struct round){search->graph, dead, source, first, end, finds});
    bool has_revived = false;
    for (size_t i = 0; i < jobs; i++)
        ARRAY_FREE_EACH(pointer, &finds[i].stack_pointers,
                        has_revived |= revive_stack(search, dead, *pointer));
    for (size_t i = 0; i < jobs; i++)
        ARRAY_FREE_EACH(find, &finds[i].blocks,
                        search_see_weakly(search, find->target, find->link, source == IN_ROOTS));
    search_weakly_seen(search);
    return has_revived;
}

static struct dead_stacks list_dead_stacks(const struct heap_graph *graph)
{
    struct dead_stacks dead = {0};
    for (uint32_t i = 0; i < graph->roots.count; i++) {
        const struct root *root = &graph->roots.items[i];
        if (root->is_dead)
            ARRAY_PUSH(&dead.list,
                       (struct dead_stack){root->start, root->start + root->count * WORD_SIZE, i});
    }
    ARRAY_FOR_EACH(thread, &graph->image->threads)
        if (!dead.guard && !graph->image->arch->thread_layout.has_variables_above)
            image_word(graph->image, thread->thread_pointer + GUARD_OFFSET, &dead.guard);
    return dead;
}

void follow_disguised_pointers(struct search *search)
{
    const struct heap_graph *graph = search->graph;
    struct dead_stacks dead = list_dead_stacks(graph);
    bool has_new_roots = run_round(search, &dead, IN_ROOTS, 0, graph->roots.count);
    uint32_t done = search->queued;
    has_new_roots |= run_round(search, &dead, IN_HELD_BLOCKS, 0, graph->layout.blocks.list.count);
    while (has_new_roots || done < search->queued) {
        const uint32_t first = done;
        has_new_roots = has_new_roots && run_round(search, &dead, IN_ROOTS, 0, graph->roots.count);
        done = search->queued;
        has_new_roots |= run_round(search, &dead, IN_QUEUE, first, done);
    }
    ARRAY_FREE(&dead.list);
}
