#include "scan/owners/outline.h"

/* Past these, blocks are still counted for their owner and group, but are in no path. */
enum {
    MAX_DEPTH = 32,
    NESTING_DEPTH = 6,
    MAX_EDGES = 1 << 17, /* for the held blocks, and again for the lost */
};

void outline_init(struct outline *outline, struct block_types *types)
{
    *outline = (struct outline){.types = types, .edge_limit = MAX_EDGES};
}

void outline_deinit(struct outline *outline)
{
    ARRAY_FREE(&outline->nodes);
    ARRAY_FREE(&outline->edges);
    table_deinit(&outline->edge_table);
    number_set_deinit(&outline->kinds);
    number_set_deinit(&outline->children);
    number_set_deinit(&outline->roots);
    ARRAY_FREE(&outline->child_nodes);
    ARRAY_FREE(&outline->root_nodes);
}

uint32_t outline_kind(struct outline *outline, uint32_t type, uint64_t size)
{
    return number_set_intern(&outline->kinds,
                             kind_key(outline->types->list.items[type].name, size));
}

/* Its `root` is NO_ID for the first of its owner's. */
static uint32_t intern_root(struct outline *outline, struct outline_node root)
{
    const uint32_t id = number_set_intern(
        &outline->roots, (uint64_t)root.is_lost << 63 | (uint64_t)root.owner << 32 | root.element);
    if (id == outline->root_nodes.count) {
        const uint32_t node = *ARRAY_PUSH(&outline->root_nodes, (uint32_t)outline->nodes.count);
        root.root = root.root == NO_ID ? node : root.root;
        ARRAY_PUSH(&outline->nodes, root);
    }
    return outline->root_nodes.items[id];
}

uint32_t outline_holder_root(struct outline *outline, uint32_t holder, uint32_t element)
{
    struct outline_node root = {NO_ID, NO_ID, NO_ID, holder, .element = NO_ID};
    root.root = intern_root(outline, root);
    root.element = element;
    return element == NO_ID ? root.root : intern_root(outline, root);
}

uint32_t outline_loss_root(struct outline *outline, uint32_t loss, uint32_t kind)
{
    return intern_root(outline, (struct outline_node){NO_ID, NO_ID, kind, loss, .element = NO_ID,
                                                      .is_lost = true});
}

void outline_begin_losses(struct outline *outline)
{
    outline->edge_limit = outline->edges.count + MAX_EDGES;
}

static uint32_t add_child(struct outline *outline, uint32_t parent, uint32_t kind)
{
    const struct outline_node *above = &outline->nodes.items[parent];
    ARRAY_PUSH(&outline->nodes,
               (struct outline_node){parent, above->root, kind, .depth = above->depth + 1,
                                     .element = above->element});
    return (uint32_t)outline->nodes.count - 1;
}

uint32_t outline_overflow_of(struct outline *outline, uint32_t node)
{
    uint32_t root = outline->nodes.items[node].root;
    if (outline->nodes.items[root].overflow == 0) {
        uint32_t child = add_child(outline, root, NO_ID);
        outline->nodes.items[child].is_overflow = true;
        outline->nodes.items[root].overflow = child;
    }
    return outline->nodes.items[root].overflow;
}

static uint32_t find_target(struct outline *outline, const struct outline_edge *edge)
{
    struct outline_node *nodes = outline->nodes.items;
    if (nodes[edge->from].is_overflow || is_edge_to_part(outline, edge))
        return edge->from;
    uint32_t kind = outline_kind(outline, edge->type, edge->size);
    const struct object_shape *object = outline->types->list.items[edge->type].object;
    const bool is_built_in = object && object->is_built_in;
    if (is_built_in && edge->member)
        kind = number_set_intern(&outline->kinds,
                                 hash_mix(kind, (uintptr_t)edge->member << 16) | UINT64_C(3) << 62);
    /* A dict in a dict is seldom a link of a list, unless it goes on and on. */
    const bool may_be_link = !is_built_in || nodes[edge->from].depth >= NESTING_DEPTH;
    if (!object && nodes[edge->from].is_linked && edge->size > SPARE_BYTES &&
        nodes[edge->from].kind == outline_kind(outline, edge->type, edge->size - SPARE_BYTES))
        return edge->from;
    for (uint32_t above = edge->from; may_be_link && nodes[above].parent != NO_ID;
         above = nodes[above].parent) {
        if (nodes[above].kind == kind) {
            nodes[above].is_linked = true;
            return above;
        }
    }
    if (nodes[edge->from].depth == MAX_DEPTH)
        return outline_overflow_of(outline, edge->from);
    uint32_t id = number_set_intern(&outline->children, (uint64_t)edge->from << 32 | kind);
    if (id == outline->child_nodes.count)
        ARRAY_PUSH(&outline->child_nodes, add_child(outline, edge->from, kind));
    return outline->child_nodes.items[id];
}

static uint32_t hash_edge(const struct outline_edge *edge)
{
    return (uint32_t)hash_mix(hash_mix((uint64_t)edge->from << 32 | edge->type, 0),
                              (uintptr_t)edge->member + (edge->size << 24));
}

static uint32_t find_edge(const struct outline *outline, const struct outline_edge *key)
{
    uint32_t hash = hash_edge(key);
    TABLE_FOR_EACH_MATCH(id, &outline->edge_table, hash) {
        const struct outline_edge *edge = &outline->edges.items[id];
        if (edge->from == key->from && edge->type == key->type && edge->size == key->size &&
            edge->member == key->member && edge->stage == key->stage &&
            edge->are_bytes == key->are_bytes)
            return id;
    }
    return NO_ID;
}

OUT_OF_LINE static uint32_t add_outline_edge(struct outline *outline, struct outline_edge key)
{
    if (outline->edges.count >= outline->edge_limit &&
        outline->nodes.items[key.from].parent != NO_ID) {
        key.from = outline_overflow_of(outline, key.from);
        key.member = NULL;
        const uint32_t id = find_edge(outline, &key);
        if (id != NO_ID)
            return id;
    }
    const uint32_t id = (uint32_t)outline->edges.count;
    key.to = find_target(outline, &key);
    ARRAY_PUSH(&outline->edges, key);
    table_insert(&outline->edge_table, hash_edge(&key), id);
    if (!edge_root(outline, &key)->is_lost)
        note_held_type(outline->types, key.type, key.size);
    return id;
}

uint32_t outline_edge_for(struct outline *outline, struct outline_edge key)
{
    const uint32_t id = find_edge(outline, &key);
    return id != NO_ID ? id : add_outline_edge(outline, key);
}
