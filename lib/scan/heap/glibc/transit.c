#include "scan/heap/glibc/transit.h"

void add_in_transit(struct walk *walk, uint64_t start, uint64_t end, uint32_t thread)
{
    ARRAY_PUSH(&walk->layout->in_transit,
               (struct blocks_in_transit){start + CHUNK_HEADER, end + CHUNK_HEADER, thread});
}

bool is_in_transit(const struct walk *walk, uint64_t block)
{
    ARRAY_FOR_EACH(range, &walk->layout->in_transit)
        if (range->start <= block && block < range->end)
            return true;
    return false;
}

static uint32_t block_of_chunk(const struct walk *walk, uint64_t chunk)
{
    return blocks_find_start(&walk->layout->blocks, chunk + CHUNK_HEADER);
}

/* To merge a fast bin's chunks, a thread takes the whole list out of the arena. */
static void add_list(struct walk *walk, uint64_t chunk, uint32_t thread, bool *is_added)
{
    const uint64_t size = size_in(chunk_head(walk, chunk));
    for (uint32_t block; (block = block_of_chunk(walk, chunk)) != NO_BLOCK && !is_added[block];) {
        is_added[block] = true;
        add_in_transit(walk, chunk, chunk + 1, thread);
        uint64_t link = read_word(&walk->reader, chunk + CHUNK_HEADER);
        chunk =
            block_of_chunk(walk, link) != NO_BLOCK ? link : unmix_link(link, chunk + CHUNK_HEADER);
        if (size >= MIN_CHUNK + FAST_BIN_COUNT * CHUNK_ALIGNMENT ||
            size_in(chunk_head(walk, chunk)) != size)
            return;
    }
}

void find_blocks_in_transit(struct walk *walk)
{
    AUTO_FREE bool *is_added = must_alloc(walk->layout->blocks.list.count, sizeof *is_added);
    ARRAY_FOR_EACH(word, &walk->in_hand) {
        uint64_t head = chunk_head(walk, word->value);
        uint64_t next = word->value + size_in(head);
        if (block_of_chunk(walk, word->value) != NO_BLOCK)
            add_list(walk, word->value, word->thread, is_added);
        else if (block_of_chunk(walk, next) != NO_BLOCK &&
                 !(chunk_head(walk, next) & PREVIOUS_IN_USE))
            add_in_transit(walk, next, next + 1, word->thread); /* it may be joining this one */
    }
}
