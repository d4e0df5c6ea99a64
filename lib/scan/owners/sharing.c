#include "scan/owners/sharing.h"

#define BATCH 64 /* of blocks, whose misses of the cache go side by side */

struct share {
    uint64_t bytes, tied_bytes;
};

struct sharing {
    struct claims *claims;
    ARRAY(uint32_t) pending;
    struct number_set pairs; /* of a holder and a rival */
    ARRAY(struct share) shares;
};

static uint32_t holder_of(const struct claims *claims, uint32_t block)
{
    return owner_of_node(claims->outline, edge_of_block(claims, block)->to);
}

static uint64_t share_block(struct sharing *sharing, uint32_t block, uint32_t holder)
{
    struct claims *claims = sharing->claims;
    if (!claims->graph->tags[block].is_claimed || claims->graph->tags[block].is_shared ||
        holder_of(claims, block) != holder)
        return 0;
    claims->graph->tags[block].is_shared = true;
    ARRAY_PUSH(&sharing->pending, block);
    return edge_of_block(claims, block)->size;
}

/* An edge to another holder's block is an entrance itself, and need not be followed. */
static uint64_t share_from(struct sharing *sharing, uint32_t first, uint32_t holder)
{
    uint64_t bytes = share_block(sharing, first, holder);
    struct edges batch[BATCH];
    while (sharing->pending.count > 0) {
        const size_t count = MIN(sharing->pending.count, BATCH);
        for (size_t i = 0; i < count; i++) {
            batch[i] = edges_of(&sharing->claims->graph->of_blocks,
                                sharing->pending.items[--sharing->pending.count]);
            __builtin_prefetch(batch[i].next);
        }
        for (size_t i = 0; i < count; i++)
            for (const struct edge *edge; (edge = edges_next(&batch[i]));)
                bytes += is_plain_edge(edge) ? share_block(sharing, edge->target, holder) : 0;
    }
    return bytes;
}

static void enter(struct sharing *sharing, const struct entrance *entrance)
{
    const uint32_t holder = holder_of(sharing->claims, entrance->block);
    const uint64_t bytes = share_from(sharing, entrance->block, holder);
    struct share *share = ARRAY_AT_GROWING(
        &sharing->shares,
        number_set_intern(&sharing->pairs, (uint64_t)holder << 32 | entrance->rival));
    share->bytes += bytes;
    share->tied_bytes += entrance->is_tie ? bytes : 0;
}

static void choose_rivals(const struct sharing *sharing, struct scan_result *result)
{
    const struct outline *outline = sharing->claims->outline;
    AUTO_FREE uint64_t *totals = must_alloc(result->holders.count + 1, sizeof *totals);
    AUTO_FREE uint64_t *most = must_alloc(result->holders.count + 1, sizeof *most);
    ARRAY_FOR_EACH(edge, &outline->edges)
        totals[edge_root(outline, edge)->owner] += edge_amount(edge).bytes;
    for (size_t i = 0; i < sharing->shares.count; i++) {
        const uint64_t pair = sharing->pairs.numbers.items[i];
        const struct share *share = &sharing->shares.items[i];
        struct scan_holder *holder = &result->holders.items[pair >> 32];
        holder->shared_bytes += share->bytes;
        if (share->bytes <= most[pair >> 32])
            continue;
        most[pair >> 32] = share->bytes;
        holder->rival = result->holders.items[(uint32_t)pair].name;
        holder->is_toss_up = share->tied_bytes > totals[pair >> 32] / 2;
    }
}

void measure_sharing(struct claims *claims, const entrance_array *entrances,
                     struct scan_result *result)
{
    struct sharing sharing = {.claims = claims};
    for (int ties = 1; ties >= 0; ties--)
        ARRAY_FOR_EACH(entrance, entrances)
            if (entrance->is_tie == ties && !claims->graph->tags[entrance->block].is_shared)
                enter(&sharing, entrance);
    choose_rivals(&sharing, result);
    ARRAY_FREE(&sharing.pending);
    number_set_deinit(&sharing.pairs);
    ARRAY_FREE(&sharing.shares);
}
