#include "scan/result/typing.h"

#include "scan/heap/reader.h"

struct typing {
    const struct heap_graph *graph;
    struct block_types *types;
    struct holders *holders;
    uint32_t *ids;
};

/* A pointer into the middle of a block tells only of a part of it. */
static bool leads_to_start(const struct heap_graph *graph, const struct scan_block *block,
                           struct link link)
{
    uint64_t start = block->follows_root ? graph->roots.items[link.parent].start
                                         : graph->layout.blocks.list.items[link.parent].start;
    uint64_t pointer;
    return image_word(graph->image, start + link.word * WORD_SIZE, &pointer) &&
           (pointer & graph->address_mask) == block->start;
}

static uint32_t type_by_link(const struct typing *typing, const struct scan_block *block,
                             struct link link, uint32_t so_far)
{
    struct slot slot;
    bool is_guess = false;
    if (block->follows_root) {
        holder_of_link(typing->holders, link, &slot);
    } else {
        const struct block_type *parent = &typing->types->list.items[typing->ids[link.parent]];
        slot = block_slot(parent, link.word * WORD_SIZE);
        is_guess = parent->source == TYPE_BY_GUESS;
    }
    if (!slot.pointee || !leads_to_start(typing->graph, block, link))
        return so_far;
    return type_by_pointer(typing->types, so_far, block, slot.pointee, is_guess);
}

void spread_types(const struct heap_graph *graph, struct block_types *types,
                  struct holders *holders, uint32_t *ids)
{
    struct typing typing = {graph, types, holders, ids};
    for (size_t position = 0; position < graph->layout.blocks.list.count; position++) {
        prefetch_in_order(graph, ids, position);
        uint32_t index = graph->order[position];
        const struct scan_block *block = &graph->layout.blocks.list.items[index];
        if (graph->links[index].parent != NO_BLOCK)
            ids[index] = type_by_link(&typing, block, graph->links[index], ids[index]);
        if (block_is_lost(block))
            ids[index] = type_by_likeness(types, ids[index], block);
        else
            note_held_type(types, ids[index], block->size);
    }
}
