#include "scan/owners/sharing.h"

#include "scan/graph/visit.h"

struct share {
    uint64_t bytes, tied_bytes;
};

struct sharing {
    struct claims *claims;
    uint32_t *holders; /* of the outline's edges */
    uint32_t holder;   /* whose blocks are being shared, and their bytes so far */
    uint64_t bytes;
    struct visits visits;
    struct number_set pairs; /* of a holder and a rival */
    ARRAY(struct share) shares;
};

static void share_block(struct sharing *sharing, uint32_t block)
{
    struct block_tag *tag = &sharing->claims->graph->tags[block];
    if (!tag->is_claimed || tag->is_shared || sharing->holders[tag->id] != sharing->holder)
        return;
    tag->is_shared = true;
    sharing->bytes += sharing->claims->outline->edges.items[tag->id].size;
    ARRAY_PUSH(&sharing->visits.pending, block);
}

/* An edge to another holder's block is an entrance itself, and need not be followed. */
static void share_targets(void *context, uint32_t block, struct edges edges)
{
    (void)block;
    struct sharing *sharing = context;
    for (; edges.next < edges.end; edges.next++) {
        FETCH_LATER_TARGET(edges, sharing->claims->graph->tags);
        if (is_plain_edge(edges.next))
            share_block(sharing, edges.next->target);
    }
}

FLATTEN static void enter(struct sharing *sharing, const struct entrance *entrance)
{
    const struct heap_graph *graph = sharing->claims->graph;
    sharing->holder = sharing->holders[graph->tags[entrance->block].id];
    sharing->bytes = 0;
    share_block(sharing, entrance->block);
    visit_all(graph, &sharing->visits,
              (struct visitor){share_targets, sharing, graph->tags, sizeof *graph->tags});
    struct share *share = ARRAY_AT_GROWING(
        &sharing->shares,
        number_set_intern(&sharing->pairs, (uint64_t)sharing->holder << 32 | entrance->rival));
    share->bytes += sharing->bytes;
    share->tied_bytes += entrance->is_tie ? sharing->bytes : 0;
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
    const struct outline *outline = claims->outline;
    AUTO_FREE uint32_t *holders = must_alloc(outline->edges.count, sizeof *holders);
    for (size_t i = 0; i < outline->edges.count; i++)
        holders[i] = owner_of_node(outline, outline->edges.items[i].to);
    struct sharing sharing = {claims, .holders = holders};
    for (int ties = 1; ties >= 0; ties--)
        ARRAY_FOR_EACH(entrance, entrances)
            if (entrance->is_tie == ties && !claims->graph->tags[entrance->block].is_shared)
                enter(&sharing, entrance);
    choose_rivals(&sharing, result);
    visits_deinit(&sharing.visits);
    number_set_deinit(&sharing.pairs);
    ARRAY_FREE(&sharing.shares);
}
