#include "scan/result/outline.h"

#include "scan/graph/residency.h"
#include "scan/heap/reader.h"

#include "base/text.h"

/* Past these, blocks are still counted for their owner and group, but are in no path. */
enum {
    MAX_DEPTH = 32,
    MAX_EDGES = 1 << 17, /* for the held blocks, and again for the lost */
};

#define FETCH_DISTANCE 12

struct outlining {
    struct outline *outline;
    const struct heap_graph *graph;
    struct block_types *types;
    struct holders *holders;
    uint32_t *ids;

    struct table edges;
    size_t edge_limit;
    struct number_set kinds, children, losses;
    ARRAY(uint32_t) child_nodes, loss_roots;
    ARRAY(uint32_t) holder_roots; /* plus one */
};

static uint32_t kind_of(struct outlining *outlining, uint32_t type, uint64_t size)
{
    return number_set_intern(&outlining->kinds,
                             kind_key(outlining->types->list.items[type].name, size));
}

static uint32_t add_root(struct outline *outline, uint32_t owner, bool is_lost, uint32_t kind)
{
    uint32_t id = (uint32_t)outline->nodes.count;
    ARRAY_PUSH(&outline->nodes, (struct outline_node){NO_ID, id, kind, owner, .is_lost = is_lost});
    return id;
}

static uint32_t add_child(struct outline *outline, uint32_t parent, uint32_t kind)
{
    const struct outline_node *above = &outline->nodes.items[parent];
    ARRAY_PUSH(&outline->nodes,
               (struct outline_node){parent, above->root, kind, .depth = above->depth + 1});
    return (uint32_t)outline->nodes.count - 1;
}

static uint32_t overflow_of(struct outline *outline, uint32_t node)
{
    uint32_t root = outline->nodes.items[node].root;
    if (outline->nodes.items[root].overflow == 0) {
        uint32_t child = add_child(outline, root, NO_ID);
        outline->nodes.items[child].is_overflow = true;
        outline->nodes.items[root].overflow = child;
    }
    return outline->nodes.items[root].overflow;
}

static uint32_t find_target(struct outlining *outlining, const struct outline_edge *edge)
{
    struct outline *outline = outlining->outline;
    struct outline_node *nodes = outline->nodes.items;
    if (nodes[edge->from].is_overflow)
        return edge->from;
    uint32_t kind = kind_of(outlining, edge->type, edge->size);
    if (nodes[edge->from].is_linked && edge->size > SPARE_BYTES &&
        nodes[edge->from].kind == kind_of(outlining, edge->type, edge->size - SPARE_BYTES))
        return edge->from;
    for (uint32_t above = edge->from; nodes[above].parent != NO_ID; above = nodes[above].parent) {
        if (nodes[above].kind == kind) {
            nodes[above].is_linked = true;
            return above;
        }
    }
    if (nodes[edge->from].depth == MAX_DEPTH)
        return overflow_of(outline, edge->from);
    uint32_t id = number_set_intern(&outlining->children, (uint64_t)edge->from << 32 | kind);
    if (id == outlining->child_nodes.count)
        ARRAY_PUSH(&outlining->child_nodes, add_child(outline, edge->from, kind));
    return outlining->child_nodes.items[id];
}

static uint32_t hash_edge(const struct outline_edge *edge)
{
    return (uint32_t)hash_mix(hash_mix((uint64_t)edge->from << 32 | edge->type, 0),
                              (uintptr_t)edge->member + (edge->size << 24));
}

static uint32_t find_edge(const struct outlining *outlining, const struct outline_edge *key)
{
    uint32_t hash = hash_edge(key);
    TABLE_FOR_EACH_MATCH(id, &outlining->edges, hash) {
        const struct outline_edge *edge = &outlining->outline->edges.items[id];
        if (edge->from == key->from && edge->type == key->type && edge->size == key->size &&
            edge->member == key->member)
            return id;
    }
    return NO_ID;
}

static void count_block(struct outlining *outlining, uint32_t block, uint32_t from,
                        const char *member)
{
    struct outline *outline = outlining->outline;
    const struct heap_graph *graph = outlining->graph;
    const struct scan_block *counted = &graph->layout.blocks.list.items[block];
    struct outline_edge key = {from, outlining->ids[block], member, .size = counted->size};
    uint32_t id = find_edge(outlining, &key);
    if (id == NO_ID && outline->edges.count >= outlining->edge_limit &&
        outline->nodes.items[from].parent != NO_ID) {
        key.from = overflow_of(outline, from);
        key.member = NULL;
        id = find_edge(outlining, &key);
    }
    if (id == NO_ID) {
        id = (uint32_t)outline->edges.count;
        key.to = find_target(outlining, &key);
        ARRAY_PUSH(&outline->edges, key);
        table_insert(&outlining->edges, hash_edge(&key), id);
        if (!edge_root(outline, &key)->is_lost)
            note_held_type(outlining->types, key.type, key.size);
    }
    /* The example is one from well inside the series, whose ends are often special. */
    struct outline_edge *edge = &outline->edges.items[id];
    if ((edge->blocks & (edge->blocks + 1)) == 0)
        edge->example = block;
    edge->blocks++;
    edge->resident += resident_bytes_of_block(graph->image, &graph->layout, counted);
    outlining->ids[block] = id;
}

/* `slot` is what DWARF says of the pointer that leads to the block. */
static void settle_type(struct outlining *outlining, uint32_t index, struct slot slot,
                        bool is_guess)
{
    const struct scan_block *block = &outlining->graph->layout.blocks.list.items[index];
    uint32_t *type = &outlining->ids[index];
    /* A pointer into the middle of a block tells only of a part of it. */
    if (slot.pointee && block->has_exact_link)
        *type = type_by_pointer(outlining->types, *type, block, slot.pointee, is_guess);
    if (block_is_lost(block))
        *type = type_by_likeness(outlining->types, *type, block);
}

/* Returns the member that leads to the block. */
static const char *settle_type_below(struct outlining *outlining, uint32_t block,
                                     uint32_t parent_type)
{
    const struct block_type *parent = &outlining->types->list.items[parent_type];
    struct slot slot = block_slot(parent, outlining->graph->links[block].word * WORD_SIZE);
    settle_type(outlining, block, slot, parent->source == TYPE_BY_GUESS);
    return slot.member;
}

static void count_under_parent(struct outlining *outlining, uint32_t block)
{
    uint32_t parent = outlining->graph->links[block].parent;
    const struct outline_edge *above = &outlining->outline->edges.items[outlining->ids[parent]];
    count_block(outlining, block, above->to, settle_type_below(outlining, block, above->type));
}

static void count_under_holder(struct outlining *outlining, uint32_t block, bool follows_root)
{
    struct slot slot = {0};
    uint32_t holder =
        follows_root ? holder_of_link(outlining->holders, outlining->graph->links[block], &slot)
                     : holder_of_unproven(outlining->holders);
    uint32_t *root = ARRAY_AT_GROWING(&outlining->holder_roots, holder);
    if (*root == 0)
        *root = add_root(outlining->outline, holder, false, NO_ID) + 1;
    settle_type(outlining, block, slot, false);
    count_block(outlining, block, *root - 1, slot.member);
}

/* Which of two blocks better stands for their cycle. It must not depend on where they lie, and
 * that decides whether a block has spare bytes, so size counts only for want of a name. */
static bool stands_better(const struct outlining *outlining, uint32_t block, uint32_t other)
{
    const struct scan_block *blocks = outlining->graph->layout.blocks.list.items;
    const struct block_type *a = &outlining->types->list.items[outlining->ids[block]];
    const struct block_type *b = &outlining->types->list.items[outlining->ids[other]];
    if (!a->name || !b->name)
        return a->name || (!b->name && blocks[block].size < blocks[other].size);
    if (a->name == b->name)
        return false;
    return (COMPARE(a->source, b->source)
                ?: COMPARE(starts_with(a->name, "std::"), starts_with(b->name, "std::"))
                ?: strcmp(a->name, b->name)) < 0;
}

/* Settles the types of a structure's head or cycle, and returns the block that stands for it. */
static uint32_t find_head(struct outlining *outlining, size_t position)
{
    const struct heap_graph *graph = outlining->graph;
    const struct scan_block *blocks = graph->layout.blocks.list.items;
    uint32_t head = graph->order[position];
    settle_type(outlining, head, (struct slot){0}, false);
    while (blocks[head].state == BLOCK_LOST_CYCLE && ++position < graph->layout.blocks.list.count) {
        uint32_t block = graph->order[position];
        uint32_t parent = graph->links[block].parent;
        if (parent == NO_BLOCK)
            break;
        if (blocks[block].state != BLOCK_LOST_CYCLE)
            continue;
        settle_type_below(outlining, block, outlining->ids[parent]);
        if (stands_better(outlining, block, head))
            head = block;
    }
    return head;
}

/* Returns the root of the loss for the structure that begins there. */
static uint32_t begin_structure(struct outlining *outlining, size_t position)
{
    struct scan_result *result = outlining->holders->result;
    uint32_t index = find_head(outlining, position);
    const struct scan_block *head = &outlining->graph->layout.blocks.list.items[index];
    enum loss_shape shape = head->state == BLOCK_LOST_CYCLE ? LOSS_CYCLE : LOSS_HEAD;
    uint32_t kind = kind_of(outlining, outlining->ids[index], head->size);
    uint32_t loss = number_set_intern(&outlining->losses, (uint64_t)shape << 32 | kind);
    if (loss == result->losses.count) {
        ARRAY_PUSH(&result->losses, (struct scan_loss){.shape = shape});
        ARRAY_PUSH(&outlining->loss_roots, add_root(outlining->outline, loss, true, kind));
    }
    result->losses.items[loss].structures++;
    return outlining->loss_roots.items[loss];
}

/* The graph's order jumps about in memory. Unless this is inlined, gcc finds it idle and drops it.
 */
__attribute__((always_inline)) static inline void fetch_ahead(const struct outlining *outlining,
                                                              size_t position)
{
    const struct heap_graph *graph = outlining->graph;
    if (position + 2 * FETCH_DISTANCE >= graph->layout.blocks.list.count)
        return;
    uint32_t far = graph->order[position + 2 * FETCH_DISTANCE];
    __builtin_prefetch(&graph->layout.blocks.list.items[far]);
    __builtin_prefetch(&graph->links[far]);
    __builtin_prefetch(&outlining->ids[far], 1);
    uint32_t parent = graph->links[graph->order[position + FETCH_DISTANCE]].parent;
    if (parent < graph->layout.blocks.list.count)
        __builtin_prefetch(&outlining->ids[parent]);
}

static void count_blocks(struct outlining *outlining)
{
    const struct heap_graph *graph = outlining->graph;
    uint32_t loss_root = NO_ID;
    for (size_t position = 0; position < graph->layout.blocks.list.count; position++) {
        fetch_ahead(outlining, position);
        if (position == graph->held_count)
            outlining->edge_limit = outlining->outline->edges.count + MAX_EDGES;
        uint32_t index = graph->order[position];
        const struct scan_block *block = &graph->layout.blocks.list.items[index];
        bool has_parent = graph->links[index].parent != NO_BLOCK;
        if (block->follows_root || (!has_parent && !block_is_lost(block))) {
            count_under_holder(outlining, index, block->follows_root);
        } else if (!has_parent || block->state == BLOCK_LOST_CYCLE) {
            loss_root = has_parent ? loss_root : begin_structure(outlining, position);
            count_block(outlining, index, loss_root, NULL);
        } else {
            count_under_parent(outlining, index);
        }
    }
}

void outline_init(struct outline *outline, struct block_types *types, struct holders *holders,
                  uint32_t *ids)
{
    *outline = (struct outline){0};
    struct outlining outlining = {outline, holders->graph,         types, holders,
                                  ids,     .edge_limit = MAX_EDGES};
    count_blocks(&outlining);
    table_deinit(&outlining.edges);
    number_set_deinit(&outlining.kinds);
    number_set_deinit(&outlining.children);
    number_set_deinit(&outlining.losses);
    ARRAY_FREE(&outlining.child_nodes);
    ARRAY_FREE(&outlining.loss_roots);
    ARRAY_FREE(&outlining.holder_roots);
}

void outline_deinit(struct outline *outline)
{
    ARRAY_FREE(&outline->nodes);
    ARRAY_FREE(&outline->edges);
}
