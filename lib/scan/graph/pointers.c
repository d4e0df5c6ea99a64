#include "scan/graph/pointers.h"

#define ALIGNMENT_BITS 3 /* of an address, which a tag may take too */
#define LONGEST_SHIFT 19

static void push_edge(struct found_edges *found, uint32_t node, struct edge edge)
{
    ARRAY_PUSH(&found->edges, edge);
    ARRAY_PUSH(&found->nodes, node);
}

/* The first edge of all says its high bits, since its node may have had edges elsewhere. */
void add_edge(struct found_edges *found, struct pointer_place place, enum edge_kind kind,
              uint32_t target)
{
    const uint32_t high_bits = (uint32_t)(place.word >> EDGE_WORD_BITS);
    if (UNLIKELY(found->nodes.count == 0 || (high_bits | found->high_bits) != 0)) {
        if (found->nodes.count == 0 ||
            high_bits != (*ARRAY_LAST(&found->nodes) == place.node ? found->high_bits : 0))
            push_edge(found, place.node, (struct edge){high_bits, .kind = EDGE_FAR});
        found->high_bits = high_bits;
    }
    push_edge(found, place.node,
              (struct edge){target, place.word & ((1U << EDGE_WORD_BITS) - 1), kind & 7,
                            place.follows_text});
}

static void look_up(const struct heap_layout *layout, struct pointer_candidate *word)
{
    const uint64_t address = word->address;
    const uint32_t target = word->target = blocks_find_in(&layout->blocks, word->bucket, address);
    if (target == NO_BLOCK || block_at(&layout->blocks, target).start == address)
        return;
    const struct scan_block block = block_at(&layout->blocks, target);
    const uint64_t to_end = block_end(block) - address;
    if (word->kind == EDGE_DISGUISED)
        word->target = NO_BLOCK;
    word->kind = to_end == 0 || (to_end == WORD_SIZE && header_of_block(layout, block.size))
                     ? EDGE_WEAK
                     : EDGE_INNER;
}

/* Returns whether it is an edge at all. An object's count includes its references to itself. */
static bool judge_by_runtime(const struct heap_graph *graph, struct pointer_candidate *word)
{
    const struct object_shape *shape = shape_of_block(&graph->objects, word->target);
    const bool is_object = shape && shape->is_object;
    /* A part's address may have a tag. */
    const uint64_t before = shape ? block_at(&graph->layout.blocks, word->target).start +
                                        shape->start * WORD_SIZE - word->address
                                  : UINT64_MAX;
    const bool is_at_start = before == 0 || (before == 1 && !is_object);
    if (is_object && (word->place.is_unheld || (shape->is_collected && before - 1 < 2 * WORD_SIZE)))
        return false;
    if (word->kind != EDGE_DISGUISED && (word->place.is_unheld || is_object || is_at_start))
        word->kind = is_at_start && !word->place.is_unheld ? EDGE_EXACT : EDGE_WEAK;
    return !word->place.is_block || word->target != word->place.node || (is_object && is_at_start);
}

static bool is_edge(const struct heap_graph *graph, struct pointer_candidate *word)
{
    if (word->target == NO_BLOCK || !word->bucket)
        return word->target != NO_BLOCK;
    return graph->objects.notes ? judge_by_runtime(graph, word)
                                : !word->place.is_block || word->target != word->place.node;
}

OUT_OF_LINE FLATTEN void finish_pointers(struct pointer_finder *finder)
{
    const struct heap_layout *layout = &finder->graph->layout;
    const struct pointer_candidate *end = finder->batch + finder->count;
    for (const struct pointer_candidate *word = finder->batch; word < end; word++) {
        if (word->bucket) {
            __builtin_prefetch(&layout->blocks.list.items[word->bucket[0]]);
            __builtin_prefetch(&layout->blocks.list.items[word->bucket[1]]);
        }
    }
    const struct object_note *notes = finder->graph->objects.notes;
    for (struct pointer_candidate *word = finder->batch; word < end; word++) {
        if (word->bucket)
            look_up(layout, word);
        if (notes && word->bucket && word->target != NO_BLOCK)
            __builtin_prefetch(&notes[word->target]);
    }
    for (struct pointer_candidate *word = finder->batch; word < end; word++)
        if (is_edge(finder->graph, word))
            add_edge(finder->found[word->place.is_block], word->place, word->kind, word->target);
    finder->count = 0;
}

static void add_candidate(struct pointer_finder *finder, struct pointer_candidate candidate)
{
    finder->batch[finder->count++] = candidate;
    if (finder->count == POINTER_BATCH)
        finish_pointers(finder);
}

static void try_address(struct pointer_finder *finder, struct pointer_place place,
                        enum edge_kind kind, uint64_t address)
{
    const struct block_table *table = &finder->graph->layout.blocks;
    const uint32_t *bucket = blocks_may_hold(table, address) ? blocks_bucket(table, address) : NULL;
    if (!bucket)
        return;
    __builtin_prefetch(bucket);
    add_candidate(finder, (struct pointer_candidate){place, kind, address, bucket, 0});
}

void find_plain_pointer(struct pointer_finder *finder, struct pointer_place place, uint64_t value)
{
    try_address(finder, place, EDGE_EXACT, value & finder->graph->image->address_mask);
}

static void try_shift(struct pointer_finder *finder, struct pointer_place place, uint64_t value,
                      int shift)
{
    try_address(finder, place, EDGE_DISGUISED, align_down(value >> shift, 1 << ALIGNMENT_BITS));
}

/* A high address has one length, so the word's own tells the shift. Among low ones, too many plain
 * numbers would fit some shift, and only whole bytes are tried. */
static void try_shifts(struct pointer_finder *finder, struct pointer_place place, uint64_t value)
{
    const struct block_table *table = &finder->graph->layout.blocks;
    const int shift = __builtin_clzll(table->highest | 1) - __builtin_clzll(value | 1);
    if (table->highest >= HIGH_ADDRESS && shift > 0 && shift <= LONGEST_SHIFT)
        try_shift(finder, place, value, shift);
    for (int bytes = 1; bytes <= 2 && table->lowest < HIGH_ADDRESS; bytes++)
        if (value >> 8 * bytes >= table->lowest && value >> 8 * bytes <= UINT32_MAX &&
            !image_region_at(finder->graph->image, value))
            try_shift(finder, place, value, 8 * bytes);
}

static void try_stack_pointer(struct pointer_finder *finder, struct pointer_place place,
                              uint64_t address)
{
    const __auto_type stacks = &finder->graph->dead_stacks;
    if (stacks->count == 0 || address < stacks->items->start || address >= ARRAY_LAST(stacks)->end)
        return;
    const struct dead_stack *stack = &stacks->items[ARRAY_COUNT_UP_TO(stacks, start, address) - 1];
    if (address < stack->end)
        add_candidate(finder, (struct pointer_candidate){
                                  place, EDGE_TO_STACK,
                                  .target = (uint32_t)(stack->first_word +
                                                       (address - stack->start) / WORD_SIZE)});
}

static void find_aligned_pointer(struct pointer_finder *finder, struct pointer_place place,
                                 uint64_t value)
{
    const uint64_t guard = finder->graph->image->jump_guard;
    find_plain_pointer(finder, place, value);
    try_shifts(finder, place, value);
    try_stack_pointer(finder, place, value);
    if (guard)
        try_stack_pointer(finder, place,
                          (value >> JUMP_GUARD_ROTATION | value << (64 - JUMP_GUARD_ROTATION)) ^
                              guard);
}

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

static void find_unaligned_pointers(struct pointer_finder *finder, struct pointer_place place,
                                    uint64_t first, uint64_t second)
{
    const unsigned zeros = zero_bytes(first) | zero_bytes(second) << 8;
    for (unsigned left = likely_offsets(&finder->graph->layout.blocks, zeros); UNLIKELY(left);
         left &= left - 1) {
        const int shift = 8 * __builtin_ctz(left);
        const uint64_t address = first >> shift | second << (64 - shift);
        if (address % WORD_SIZE == 0)
            try_address(finder, place, EDGE_DISGUISED, address);
    }
}

FLATTEN void find_pointers(struct pointer_finder *finder, struct pointer_place place,
                           uint64_t value, bool follows_zero, uint64_t next)
{
    if (follows_zero)
        find_unaligned_pointers(finder, place, 0, value);
    find_aligned_pointer(finder, place, value);
    find_unaligned_pointers(finder, place, value, next);
}
