#include "scan/owners/search.h"

#define FETCH_AHEAD 6
#define LONG_QUEUE 65536

/* A block or a root whose pointers are being followed. */
struct source {
    uint64_t size; /* 0 for a root */
    unsigned level;
    unsigned next_stage; /* the first that one of them waits for */
};

struct pointer {
    const struct edge *edge;
    struct origin origin;
    struct named_pointer name;
    enum rank rank;
};

void search_init(struct search *search, struct claims *claims)
{
    *search = (struct search){claims, .members.claims = claims};
}

void search_deinit(struct search *search)
{
    member_holders_deinit(&search->members);
    ARRAY_FREE(&search->linked.blocks);
    ARRAY_FREE(&search->further.blocks);
    ARRAY_FREE(&search->entrances);
}

/* A thread that is at work on a variable's blocks does not keep them. */
OUT_OF_LINE static void note_rival(struct search *search, const struct source *source,
                                   const struct pointer *pointer, unsigned stage)
{
    const struct claims *claims = search->claims;
    const uint32_t block = pointer->edge->target;
    const struct outline_edge *own = edge_of_block(claims, block);
    const uint32_t rival = owner_of_node(claims->outline, pointer->origin.node);
    struct claim *claim = &claims->of_block[block];
    if (rival == owner_of_node(claims->outline, own->to) || pointer->rank > RANK_REFERENCE ||
        kind_of_stage(stage) > MAX(kind_of_stage(claim->stage), ROOT_TLS))
        return;
    const unsigned level = source->level + (own->size != source->size);
    claim->is_entered = true;
    ARRAY_PUSH(&search->entrances,
               (struct entrance){block, rival,
                                 stage <= claim->stage && level <= claim->level &&
                                     level < MAX_CLAIM_LEVEL});
}

static void claim_target(struct search *search, const struct source *source,
                         const struct pointer *pointer)
{
    struct claims *claims = search->claims;
    const uint32_t block = pointer->edge->target;
    const bool is_exact = pointer->edge->kind == EDGE_EXACT;
    const bool is_linked = look_of(claims->graph, block)->size == source->size;
    const struct shape *pointee = is_exact ? pointer->origin.slot.pointee : NULL;
    claim_as(
        claims, block, &pointer->origin, type_of_block(claims, block, &pointer->origin, is_exact),
        (struct claim){.stage = search->stage & 63,
                       .level = MIN(source->level + !is_linked, MAX_CLAIM_LEVEL) & MAX_CLAIM_LEVEL,
                       .is_bytes = pointee && pointee->kind == SHAPE_SCALAR});
    if (UNLIKELY(pointer->name.shape) && pointee)
        divide_block(&search->members, block, pointer->origin.node, &pointer->name);
    struct block_queue *queue = is_linked ? &search->linked : &search->further;
    ARRAY_PUSH(&queue->blocks, block);
}

static bool is_of_interest(const struct search *search, const struct edge *edge)
{
    const struct claim claim = search->claims->of_block[edge->target];
    return !claim.is_made || (search->is_for_holders && !claim.is_entered && is_plain_edge(edge));
}

static void follow(struct search *search, struct source *source, const struct pointer *pointer)
{
    const unsigned own_stage = stage_of(pointer->rank, kind_of_stage(search->stage));
    if (search->claims->of_block[pointer->edge->target].is_made)
        note_rival(search, source, pointer, MAX(own_stage, search->stage));
    else if (own_stage <= search->stage)
        claim_target(search, source, pointer);
    else
        source->next_stage = MIN(source->next_stage, own_stage);
}

FLATTEN static void follow_block(struct search *search, uint32_t block)
{
    const struct claims *claims = search->claims;
    struct edges edges = edges_of(&claims->graph->of_blocks, block);
    if (edges.next == edges.end)
        return;
    const struct claim claim = claims->of_block[block];
    const struct outline_edge *own = edge_of_block(claims, block);
    const struct block_type type = claims->types->list.items[own->type];
    const uint32_t node = own->to;
    struct source source = {own->size, claim.level, STAGE_COUNT};
    for (const struct edge *edge; (edge = edges_next(&edges));) {
        if (!is_of_interest(search, edge))
            continue;
        const uint64_t offset = edge_word(&edges) * WORD_SIZE;
        struct pointer pointer = {edge, .origin = {node, .is_guess = type.source == TYPE_BY_GUESS}};
        if (type.shape)
            pointer.origin.slot = block_slot(&type, offset);
        const bool has_no_pointer =
            type.shape ? !pointer.origin.is_guess && !pointer.origin.slot.is_unclear
                       : claim.is_bytes;
        pointer.rank = rank_in_block(claims->graph, edge, &pointer.origin.slot, has_no_pointer);
        if (UNLIKELY(claim.has_parts))
            pointer.name = enter_member(&search->members, block, offset, &pointer.origin);
        follow(search, &source, &pointer);
    }
    if (source.next_stage < STAGE_COUNT && search->is_for_holders)
        ARRAY_PUSH(&search->waiting[source.next_stage].blocks, block);
}

static void follow_root(struct search *search, uint32_t index)
{
    const struct claims *claims = search->claims;
    const struct root *root = &claims->graph->roots.items[index];
    struct edges edges = edges_of(&claims->graph->of_roots, index);
    struct source source = {.next_stage = STAGE_COUNT};
    for (const struct edge *edge; (edge = edges_next(&edges));) {
        const uint64_t word = edge_word(&edges);
        const bool is_claimed = claims->of_block[edge->target].is_made;
        /* Naming a thread's pointers is slow, and they are no variable's rivals. */
        if (word < root->dead_words || !is_of_interest(search, edge) ||
            (is_claimed &&
             root->kind > MAX(kind_of_stage(claims->of_block[edge->target].stage), ROOT_TLS)))
            continue;
        const struct holding holding = *holding_at(claims->holders, root, word);
        const uint64_t offset = root->start + word * WORD_SIZE - holding.start;
        struct pointer pointer = {
            edge,
            {outline_holder_root(claims->outline, holding.holder, NO_ID),
             .slot = holding.shape ? slot_at(holding.shape, offset) : (struct slot){0}},
            .name = {holding.shape, offset, 0}};
        pointer.rank =
            root->is_dead ? RANK_HIDDEN : rank_in_root(claims->graph, edge, &pointer.origin.slot);
        follow(search, &source, &pointer);
    }
    if (source.next_stage < STAGE_COUNT)
        ARRAY_PUSH(&search->waiting[source.next_stage].roots, index);
}

/* Each step needs what the one before has fetched. */
static ALWAYS_INLINE void fetch_ahead(const struct claims *claims, const uint32_t *next)
{
    const struct edge_list *list = &claims->graph->of_blocks;
    const uint32_t far = next[3 * FETCH_AHEAD];
    __builtin_prefetch(&list->starts[far]);
    __builtin_prefetch(&claims->ids[far]);
    __builtin_prefetch(&claims->of_block[far]);
    __builtin_prefetch(&list->edges.items[list->starts[next[2 * FETCH_AHEAD]]]);
    struct edges edges = edges_of(list, next[FETCH_AHEAD]);
    edges.end = MIN(edges.end, edges.next + FETCH_AHEAD);
    for (const struct edge *edge; (edge = edges_next(&edges));) {
        __builtin_prefetch(&claims->ids[edge->target]);
        __builtin_prefetch(&claims->of_block[edge->target]);
        __builtin_prefetch(&claims->graph->marks[edge->target]);
    }
}

static uint32_t take_next(const struct claims *claims, struct block_queue *queue)
{
    const size_t left = queue->blocks.count - queue->taken;
    if (queue->taken >= LONG_QUEUE && queue->taken >= left / 4) {
        ARRAY_SPLICE(&queue->blocks, 0, queue->taken, 0);
        queue->taken = 0;
    }
    if (left > 3 * FETCH_AHEAD)
        fetch_ahead(claims, &queue->blocks.items[queue->taken]);
    return queue->blocks.items[queue->taken++];
}

static void finish_stage(struct search *search)
{
    for (;;) {
        struct block_queue *queue =
            search->linked.taken < search->linked.blocks.count ? &search->linked : &search->further;
        if (queue->taken == queue->blocks.count)
            return;
        follow_block(search, take_next(search->claims, queue));
    }
}

void search_from_roots(struct search *search)
{
    const root_array *roots = &search->claims->graph->roots;
    for (uint32_t i = 0; i < roots->count; i++)
        ARRAY_PUSH(&search->waiting[stage_of(RANK_TYPED, roots->items[i].kind)].roots, i);
    search->is_for_holders = true;
    for (search->stage = 0; search->stage < STAGE_COUNT; search->stage++) {
        ARRAY_FREE_EACH(root, &search->waiting[search->stage].roots, follow_root(search, *root));
        ARRAY_FREE_EACH(block, &search->waiting[search->stage].blocks,
                        follow_block(search, *block));
        finish_stage(search);
    }
    search->is_for_holders = false;
    search->stage = stage_of(RANK_STALE, ROOT_MODULE);
}

void search_from_block(struct search *search, uint32_t block)
{
    follow_block(search, block);
    finish_stage(search);
}
