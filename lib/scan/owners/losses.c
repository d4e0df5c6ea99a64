#include "scan/owners/losses.h"

#include "base/text.h"

/* A head, or one block of a cycle. */
struct head {
    uint32_t block, type;
};

struct losing {
    struct search *search;
    struct scan_result *result;
    struct number_set losses;
    ARRAY(struct head) heads; /* of the structure at hand */
};

/* Which of two blocks better stands for their cycle. It must not depend on where they lie, and
 * that decides whether a block has spare bytes, so size counts only for want of a name. */
static bool stands_better(const struct claims *claims, struct head head, struct head other)
{
    const struct block_type *a = &claims->types->list.items[head.type];
    const struct block_type *b = &claims->types->list.items[other.type];
    if (!a->name || !b->name)
        return a->name || (!b->name && look_of(claims->graph, head.block)->size <
                                           look_of(claims->graph, other.block)->size);
    if (a->name == b->name)
        return false;
    return (COMPARE(a->source, b->source)
                ?: COMPARE(starts_with(a->name, "std::"), starts_with(b->name, "std::"))
                ?: strcmp(a->name, b->name)) < 0;
}

static void add_head(struct losing *losing, uint32_t block, const struct origin *origin,
                     bool is_exact)
{
    struct claims *claims = losing->search->claims;
    claims->graph->tags[block].is_claimed = true;
    ARRAY_PUSH(&losing->heads,
               (struct head){block, type_of_block(claims, block, origin, is_exact)});
}

/* Nothing leads to a cycle from outside, so those that its blocks lead to are its own. */
static void gather_cycle(struct losing *losing)
{
    const struct claims *claims = losing->search->claims;
    for (size_t i = 0; i < losing->heads.count; i++) {
        const struct block_type type = claims->types->list.items[losing->heads.items[i].type];
        struct edges edges = edges_of(&claims->graph->of_blocks, losing->heads.items[i].block);
        for (const struct edge *edge; (edge = edges_next(&edges));)
            if (is_plain_edge(edge) && !claims->graph->tags[edge->target].is_claimed &&
                claims->graph->marks[edge->target].state == BLOCK_LOST_CYCLE)
                add_head(losing, edge->target,
                         &(struct origin){.slot = block_slot(&type, edge_word(&edges) * WORD_SIZE),
                                          .is_guess = type.source == TYPE_BY_GUESS},
                         edge->kind == EDGE_EXACT);
    }
}

/* Returns the root of the loss. */
static uint32_t count_structure(struct losing *losing, enum loss_shape shape)
{
    const struct claims *claims = losing->search->claims;
    struct head best = losing->heads.items[0];
    for (size_t i = 1; i < losing->heads.count; i++)
        best = stands_better(claims, losing->heads.items[i], best) ? losing->heads.items[i] : best;
    const uint32_t kind =
        outline_kind(claims->outline, best.type, look_of(claims->graph, best.block)->size);
    const uint32_t loss = number_set_intern(&losing->losses, (uint64_t)shape << 32 | kind);
    if (loss == losing->result->losses.count)
        ARRAY_PUSH(&losing->result->losses, (struct scan_loss){.shape = shape});
    losing->result->losses.items[loss].structures++;
    return outline_loss_root(claims->outline, loss, kind);
}

static void claim_structure(struct losing *losing, uint32_t first, enum loss_shape shape)
{
    losing->heads.count = 0;
    add_head(losing, first, &(struct origin){0}, false);
    if (shape == LOSS_CYCLE)
        gather_cycle(losing);
    const uint32_t root = count_structure(losing, shape);
    ARRAY_FOR_EACH(head, &losing->heads)
        claim_under_root(losing->search->claims, head->block, root, head->type);
    ARRAY_FOR_EACH(head, &losing->heads)
        search_from_block(losing->search, head->block);
}

void claim_lost_blocks(struct search *search, struct scan_result *result)
{
    const struct claims *claims = search->claims;
    struct losing losing = {search, .result = result};
    outline_begin_losses(claims->outline);
    for (uint32_t i = 0; i < claims->graph->count; i++) {
        const enum block_state state = claims->graph->marks[i].state;
        if ((state == BLOCK_LOST_HEAD || state == BLOCK_LOST_CYCLE) &&
            !claims->graph->tags[i].is_claimed)
            claim_structure(&losing, i, state == BLOCK_LOST_CYCLE ? LOSS_CYCLE : LOSS_HEAD);
    }
    number_set_deinit(&losing.losses);
    ARRAY_FREE(&losing.heads);
}
