#include "scan/owners/search.h"

#define DECISION_BITS 12

struct pointer {
    const struct edge *edge;
    struct origin origin;
    struct named_pointer name;
    enum rank rank;
    uint64_t source_size; /* 0 in a root */
    bool is_in_object;    /* or in a part of one */
};

/* What became of a pointer. Millions are alike in all that decides it, so that is done once. */
struct decision {
    uint64_t key[2];
    uint32_t edge;      /* of the outline, if its block was claimed; else NO_ID */
    uint8_t next_stage; /* that it waits for, or STAGE_COUNT */
    bool is_linked;
};

void search_init(struct search *search, struct claims *claims)
{
    *search =
        (struct search){claims, .members.claims = claims,
                        .decisions = must_alloc(1 << DECISION_BITS, sizeof *search->decisions)};
    ownership_init(&search->ownership, claims->graph);
}

void search_deinit(struct search *search)
{
    member_holders_deinit(&search->members);
    ownership_deinit(&search->ownership);
    ARRAY_FREE(&search->linked);
    ARRAY_FREE(&search->further);
    ARRAY_FREE(&search->at_hand);
    ARRAY_FREE(&search->entrances);
    free(search->decisions);
}

/* A thread that is at work on a variable's blocks does not keep them, and neither does the
 * runtime that the variable is in. */
static bool may_be_rival(enum root_kind kind, const struct outline_edge *claimed)
{
    const enum root_kind own = kind_of_stage(claimed->stage);
    return kind <= (own < ROOT_MODULE ? own : MAX(own, ROOT_TLS));
}

/* Returns whether it is one. */
static bool note_rival(struct search *search, const struct pointer *pointer, unsigned stage)
{
    const struct claims *claims = search->claims;
    const struct outline_node *nodes = claims->outline->nodes.items;
    const uint32_t block = pointer->edge->target;
    const struct outline_edge *own = edge_of_block(claims, block);
    const uint32_t rival = owner_of_node(claims->outline, pointer->origin.node);
    /* A variable that points somewhere into a block, and has no type for it, is mostly stale. */
    const struct shape *pointee = pointer->origin.slot.pointee;
    const bool is_vague = pointer->edge->kind == EDGE_INNER && pointer->source_size == 0 &&
                          (!pointee || pointee->kind < SHAPE_RECORD);
    const bool has_no_path = nodes[own->to].is_overflow || nodes[pointer->origin.node].is_overflow;
    if (rival == owner_of_node(claims->outline, own->to) || is_vague || has_no_path ||
        pointer->rank > RANK_REFERENCE || !may_be_rival(kind_of_stage(stage), own))
        return false;
    const uint32_t depth = nodes[pointer->origin.node].depth + (own->size != pointer->source_size);
    claims->graph->tags[block].is_entered = true;
    ARRAY_PUSH(
        &search->entrances,
        (struct entrance){block, rival, stage <= own->stage && depth <= nodes[own->to].depth});
    return true;
}

static void take_block(struct search *search, uint32_t block, const struct decision *decision)
{
    block_list *list = decision->is_linked ? &search->linked : &search->further;
    claim_block(search->claims, block, decision->edge);
    ARRAY_PUSH(list, block);
}

static void claim_target(struct search *search, const struct pointer *pointer,
                         struct decision *decision)
{
    struct claims *claims = search->claims;
    const uint32_t block = pointer->edge->target;
    const bool is_exact = pointer->edge->kind == EDGE_EXACT;
    const uint64_t size = look_of(claims->graph, block)->size;
    const struct shape *pointee = is_exact ? pointer->origin.slot.pointee : NULL;
    const uint32_t type = type_of_block(claims, block, &pointer->origin, is_exact);
    decision->is_linked = size == pointer->source_size && !pointer->is_in_object;
    decision->edge = outline_edge_for(
        claims->outline,
        (struct outline_edge){pointer->origin.node, type, pointer->origin.slot.member, size,
                              (uint8_t)search->stage,
                              .are_bytes = pointee && pointee->kind == SHAPE_SCALAR});
    take_block(search, block, decision);
    if (pointer->name.shape && pointee)
        divide_block(&search->members, block, pointer->origin.node, &pointer->name);
}

/* Returns whether the same can be done with the next such pointer. */
static bool follow(struct search *search, const struct pointer *pointer, struct decision *decision)
{
    const unsigned own_stage = stage_of(pointer->rank, kind_of_stage(search->stage));
    *decision = (struct decision){.edge = NO_ID, .next_stage = STAGE_COUNT};
    if (search->claims->graph->tags[pointer->edge->target].is_claimed)
        return !note_rival(search, pointer, MAX(own_stage, search->stage));
    if (own_stage <= search->stage)
        claim_target(search, pointer, decision);
    else
        decision->next_stage = (uint8_t)own_stage;
    return true;
}

OUT_OF_LINE static bool decide(struct search *search, uint32_t block, const struct edge *edge,
                               uint64_t word, struct decision *decision)
{
    const struct claims *claims = search->claims;
    const struct outline_edge *own = edge_of_block(claims, block);
    const struct block_type *type = &claims->types->list.items[own->type];
    const struct block_tag target = claims->graph->tags[edge->target];
    const uint64_t target_size = target.is_claimed ? edge_of_block(claims, edge->target)->size
                                                   : look_of(claims->graph, edge->target)->size;
    struct pointer pointer = {
        edge,
        {own->to, block_slot(type, word * WORD_SIZE), type->source == TYPE_BY_GUESS},
        .source_size = own->size,
        .is_in_object = type->object};
    const struct slot *slot = &pointer.origin.slot;
    const bool is_bytes =
        type->shape ? !pointer.origin.is_guess && !slot->is_unclear : own->are_bytes;
    pointer.rank = type->object || is_owning(&search->ownership, own->size, word, target_size)
                       ? rank_by_form(edge, slot)
                       : rank_unless_owning(edge, slot, is_bytes, target);
    const bool has_parts = claims->graph->tags[block].has_parts;
    if (has_parts)
        pointer.name = enter_member(&search->members, block, word * WORD_SIZE, &pointer.origin);
    /* A lost block's type may go by its own pointers. */
    const bool is_alike =
        !has_parts && !(block_is_lost(claims->graph, edge->target) && !slot->pointee &&
                        has_lookalikes(claims->types, target_size));
    return follow(search, &pointer, decision) && is_alike;
}

static bool is_of_interest(const struct search *search, const struct edge *edge,
                           struct block_tag target)
{
    return !target.is_claimed ||
           (search->is_for_holders && !target.is_entered && is_plain_edge(edge));
}

/* Words that are so far apart are alike. */
static uint64_t period_of(const struct claims *claims, const struct outline_edge *own)
{
    const struct block_type *type = &claims->types->list.items[own->type];
    if (telling_word(own->size, 1) || (type->object && type->object->members.count > 0) ||
        (type->shape && !type->repeats))
        return UINT64_MAX;
    return type->shape ? MAX(type->shape->size, 1) : 1;
}

static void follow_block(void *context, uint32_t block, struct edges edges)
{
    struct search *search = context;
    const struct block_tag *tags = search->claims->graph->tags;
    const struct block_tag own = tags[block];
    const uint64_t period = period_of(search->claims, edge_of_block(search->claims, block));
    const uint64_t source = own.id | (uint64_t)own.has_parts << 26 | (uint64_t)search->stage << 27 |
                            (uint64_t)search->is_for_holders << 33;
    unsigned next_stage = STAGE_COUNT;
    for (const struct edge *edge; (edge = edges_next(&edges));) {
        FETCH_LATER_TARGET(edges, tags);
        const struct block_tag target = tags[edge->target];
        if (!is_of_interest(search, edge, target))
            continue;
        const uint64_t word = edge_word(&edges);
        const uint64_t key[] = {source | (uint64_t)target.id << 34 |
                                    (uint64_t)target.is_claimed << 60 |
                                    (uint64_t)target.is_owned << 61 | UINT64_C(1) << 63,
                                (period == UINT64_MAX ? word : word % period) << 4 |
                                    (uint64_t)edge->kind << 1 | edge->follows_text};
        struct decision *decision =
            &search->decisions[hash_mix(key[0], key[1] << 8) % (1 << DECISION_BITS)];
        if (decision->key[0] == key[0] && decision->key[1] == key[1]) {
            if (decision->edge != NO_ID)
                take_block(search, edge->target, decision);
        } else if (decide(search, block, edge, word, decision)) {
            memcpy(decision->key, key, sizeof key);
        }
        next_stage = MIN(next_stage, decision->next_stage);
    }
    if (next_stage < STAGE_COUNT && search->is_for_holders)
        ARRAY_PUSH(&search->waiting[next_stage].blocks, block);
}

static void follow_root(struct search *search, uint32_t index)
{
    const struct claims *claims = search->claims;
    const struct root *root = &claims->graph->roots.items[index];
    const bool is_still = claims->graph->image->snapshot != SNAPSHOT_NONE;
    struct edges edges = edges_of(&claims->graph->of_roots, index);
    unsigned next_stage = STAGE_COUNT;
    for (const struct edge *edge; (edge = edges_next(&edges));) {
        const uint64_t word = edge_word(&edges);
        const struct block_tag target = claims->graph->tags[edge->target];
        /* That saves naming most of a thread's pointers, which is slow. */
        if (word < root->dead_words || !is_of_interest(search, edge, target) ||
            (target.is_claimed && !may_be_rival(root->kind, edge_of_block(claims, edge->target))))
            continue;
        const struct holding holding = *holding_at(claims->holders, root, word);
        const uint64_t offset = root->start + word * WORD_SIZE - holding.start;
        struct pointer pointer = {
            edge,
            {outline_holder_root(claims->outline, holding.holder, NO_ID),
             .slot = holding.shape ? slot_at(holding.shape, offset) : (struct slot){0}},
            .name = {holding.shape, offset, 0}};
        if (root->place && root->place->has_no_path)
            pointer.origin.node = outline_overflow_of(claims->outline, pointer.origin.node);
        pointer.rank = root->is_dead ? RANK_HIDDEN
                       : root->place
                           ? RANK_TYPED
                           : rank_in_root(edge, &pointer.origin.slot, target, &holding, is_still);
        struct decision decision;
        follow(search, &pointer, &decision);
        next_stage = MIN(next_stage, decision.next_stage);
    }
    if (next_stage < STAGE_COUNT)
        ARRAY_PUSH(&search->waiting[next_stage].roots, index);
}

FLATTEN static void follow_all(struct search *search, const block_list *list)
{
    const struct heap_graph *graph = search->claims->graph;
    visit_blocks(&graph->of_blocks, list,
                 (struct visitor){follow_block, search, graph->tags, sizeof *graph->tags});
}

static void finish_stage(struct search *search)
{
    while (search->linked.count + search->further.count > 0) {
        take_up_blocks(search->claims->graph,
                       search->linked.count > 0 ? &search->linked : &search->further,
                       &search->at_hand);
        follow_all(search, &search->at_hand);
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
        follow_all(search, &search->waiting[search->stage].blocks);
        ARRAY_FREE(&search->waiting[search->stage].blocks);
        finish_stage(search);
    }
    search->is_for_holders = false;
    search->stage = stage_of(RANK_STALE, ROOT_MODULE);
}

void search_from_block(struct search *search, uint32_t block)
{
    follow_all(search, &(block_list){&block, 1, 1});
    finish_stage(search);
}
