/* A chunk is free if the next one says so twice: by its flag, and by repeating the size. A segment
 * ends with the arena's top chunk, or with a fence of chunks too small to be real.
 *
 * malloc changes several words for one step, so a stopped thread may leave them at odds. That is
 * accepted only at a chunk that some thread has in hand. Anywhere else it is a break. */
#include "scan/heap/glibc/chunks.h"

#include "scan/heap/glibc/keys.h"
#include "scan/heap/glibc/transit.h"

#define PLAUSIBLE_CHUNKS 16
#define MAX_SEARCHED_REGISTERS 32 /* the general ones come first */

struct chain {
    struct walk *walk;
    struct heap_layout *layout;
    struct segment segment;
    uint64_t top;                 /* the arena's, if it lies in the segment; else UINT64_MAX */
    uint64_t claimed_from;        /* all is understood from here to the chunk at hand */
    const struct held_word *word; /* the first in hand that the walk has not passed */
    uint64_t unsure_until;        /* the chunks before it are in transit, whatever they say */
};

static struct chain chain_of(struct walk *walk, const struct segment *segment)
{
    uint64_t top = segment->arena->top;
    bool has_top = !walk->is_changing && segment->first_chunk <= top && top < segment->limit;
    return (struct chain){.walk = walk,
                          .layout = walk->layout,
                          .segment = *segment,
                          .top = has_top ? top : UINT64_MAX,
                          .claimed_from = segment->first_chunk,
                          .word = word_in_hand(walk, segment->first_chunk, UINT64_MAX)};
}

static bool fits(const struct chain *chain, uint64_t chunk, uint64_t head)
{
    uint64_t allowed = PREVIOUS_IN_USE | (chain->segment.arena->is_main ? 0 : IN_OTHER_ARENA);
    uint64_t last_chunk = MIN(chain->top, chain->segment.limit - CHUNK_HEADER);
    return !(head & ALL_FLAGS & ~allowed) && size_in(head) >= MIN_CHUNK && chunk < last_chunk &&
           size_in(head) <= last_chunk - chunk;
}

/* Where the fence that starts here ends; 0 if none does. */
OUT_OF_LINE static uint64_t fence_end(const struct chain *chain, uint64_t chunk)
{
    const uint64_t limit = chain->segment.limit;
    const uint64_t size = size_in(chunk_head(chain->walk, chunk));
    if (!chain->segment.arena->is_main)
        return limit - chunk <= MIN_CHUNK + CHUNK_HEADER && size == limit - chunk - CHUNK_HEADER
                   ? limit
                   : 0;
    uint64_t end = chunk;
    while (end < limit && end - chunk < 3 * CHUNK_HEADER &&
           size_in(chunk_head(chain->walk, end)) == CHUNK_HEADER)
        end += CHUNK_HEADER;
    return end - chunk >= 2 * CHUNK_HEADER ? end : 0;
}

/* Where a few chunks from this one on lead; 0 if they make no sense. */
static uint64_t look_ahead(const struct chain *chain, uint64_t chunk)
{
    for (unsigned i = 0; i < PLAUSIBLE_CHUNKS && chunk != chain->top; i++) {
        uint64_t head = chunk_head(chain->walk, chunk);
        if (!fits(chain, chunk, head))
            return fence_end(chain, chunk);
        chunk += size_in(head);
    }
    return chunk;
}

static bool is_plausible(const struct chain *chain, uint64_t chunk)
{
    return look_ahead(chain, chunk) != 0;
}

bool segment_is_plausible(struct walk *walk, const struct segment *segment)
{
    struct chain chain = chain_of(walk, segment);
    return is_plausible(&chain, segment->first_chunk);
}

static void add_block(struct chain *chain, uint64_t chunk, uint64_t next)
{
    blocks_add(&chain->layout->blocks, chunk + CHUNK_HEADER, next - chunk - WORD_SIZE);
    if (UNLIKELY(looks_random(read_word(&chain->walk->reader, chunk + CHUNK_HEADER + WORD_SIZE))) &&
        !chain->walk->image->is_unread)
        ARRAY_PUSH(&chain->walk->keyed, chunk + CHUNK_HEADER);
}

static void add_block_in_transit(struct chain *chain, uint64_t chunk, uint64_t next,
                                 uint32_t thread)
{
    add_block(chain, chunk, next);
    add_in_transit(chain->walk, chunk, next, thread);
}

/* To split a chunk, malloc shortens it and only then writes a header for the rest. Until it has,
 * the size of the rest is in a register, and its header is whatever was there: often an old one. */
struct split {
    uint64_t end;  /* of the rest; 0 if no split is seen */
    bool was_free; /* the chunk at the end still says so */
};

static struct split find_split(const struct chain *chain, uint64_t chunk, uint64_t rest,
                               const word_array *registers)
{
    struct walk *walk = chain->walk;
    uint64_t confirmed = 0;
    uint64_t guessed = 0;
    bool is_written = false;
    for (size_t i = 0; i < MIN(registers->count, MAX_SEARCHED_REGISTERS); i++) {
        const uint64_t head = registers->items[i];
        const uint64_t end = rest + size_in(head);
        /* memalign gives back a rest that is less than a chunk, where it can join the next one. */
        if (!(fits(chain, rest, head) || head == CHUNK_HEADER) || !is_plausible(chain, end))
            continue;
        const uint64_t free_from = end - read_word(&walk->reader, end);
        if (!(chunk_head(walk, end) & PREVIOUS_IN_USE) && chunk <= free_from && free_from < rest)
            confirmed = MAX(confirmed, end);
        else if (!image_region_at(walk->image, head))
            guessed = MAX(guessed, end);
        is_written |= size_in(head) == size_in(chunk_head(walk, rest));
    }
    if (confirmed)
        return (struct split){confirmed, true};
    return (struct split){is_written && is_plausible(chain, rest) ? 0 : guessed, false};
}

/* malloc puts the rest of a free chunk on a list before it gives it a size. */
static bool is_unfinished(const struct chain *chain, uint64_t chunk)
{
    struct word_reader *reader = &chain->walk->reader;
    const uint64_t size = size_in(chunk_head(chain->walk, chunk));
    const uint64_t forward = read_word(reader, chunk + CHUNK_HEADER);
    return read_word(reader, forward + CHUNK_HEADER + WORD_SIZE) == chunk &&
           (read_word(reader, chunk + size) != size ||
            chunk_head(chain->walk, chunk + size) & PREVIOUS_IN_USE);
}

static const struct held_word *word_at_work(const struct chain *chain, uint64_t chunk)
{
    const struct held_word *word = word_in_hand(chain->walk, chunk, chunk);
    return word && word->grip == GRIP_REGISTER ? word : NULL;
}

/* If a thread may be splitting `rest` off the chunk, takes that and returns where to go on; else 0.
 * Old headers can fake any of the evidence, so all that a wrong guess could touch is in transit. */
OUT_OF_LINE static uint64_t take_split(struct chain *chain, uint64_t chunk, uint64_t rest)
{
    chain->word = word_in_hand(chain->walk, rest, UINT64_MAX);
    const struct held_word *word = word_at_work(chain, rest) ?: word_at_work(chain, chunk);
    if (!word)
        return 0;
    const struct image_thread *thread = &chain->walk->image->threads.items[word->thread];
    const struct split split = find_split(chain, chunk, rest, &thread->registers);
    if (split.end == 0)
        return 0;
    chain->unsure_until = MAX(chain->unsure_until, look_ahead(chain, split.end));
    add_block(chain, chunk, rest);
    add_in_transit(chain->walk, chunk, chain->unsure_until, word->thread);
    if (is_plausible(chain, rest) && !(split.was_free && is_unfinished(chain, rest)))
        return rest;
    if (split.was_free)
        chain->layout->free_bytes += split.end - rest;
    else
        add_block(chain, rest, split.end);
    return split.end;
}

/* Takes a chunk whose size fits. Returns where to go on, or 0 at a break. */
static uint64_t take_chunk(struct chain *chain, uint64_t chunk, uint64_t size)
{
    struct walk *walk = chain->walk;
    const uint64_t next = chunk + size;
    if (UNLIKELY(chain->word && chain->word->value <= next)) {
        uint64_t end = take_split(chain, chunk, next);
        if (end)
            return end;
    }
    const bool is_in_use = chunk_head(walk, next) & PREVIOUS_IN_USE || next == chain->top;
    /* The second is the top, as it was when its page was read. */
    if (!is_in_use &&
        (read_word(&walk->reader, next) == size || (walk->is_changing && next % PAGE == 0))) {
        chain->layout->free_bytes += size;
    } else if (is_in_use || chunk < chain->unsure_until || walk->is_changing) {
        add_block(chain, chunk, next);
    } else {
        const struct held_word *word = word_in_hand(walk, chunk, next);
        /* A chunk that is joining the free one before it is known by that one's header. */
        if (!word && !(chunk_head(walk, chunk) & PREVIOUS_IN_USE))
            word = word_in_hand(walk, chunk - read_word(&walk->reader, chunk), chunk);
        if (!word)
            return 0;
        add_block_in_transit(chain, chunk, next, word->thread);
    }
    return next;
}

static uint64_t take_top(struct chain *chain, uint64_t top)
{
    const struct segment *segment = &chain->segment;
    uint64_t end = top + size_in(chunk_head(chain->walk, top));
    if (end <= top || end > segment->limit || end % ARCH_SMALLEST_PAGE != 0)
        end = segment->reaches_limit ? segment->limit : top + CHUNK_HEADER;
    chain->layout->free_bytes += end - top;
    return end;
}

/* For a chunk that does not fit: a thread may be moving the top. Returns as take_chunk does. */
static uint64_t take_moving_top(struct chain *chain, uint64_t chunk)
{
    const struct held_word *word = word_in_hand(chain->walk, chunk, chunk + CHUNK_HEADER);
    const uint64_t size = size_in(chunk_head(chain->walk, chunk));
    if (!word || size > chain->segment.limit - chunk || chunk + size <= chain->top ||
        chain->top - chunk < MIN_CHUNK)
        return 0;
    add_block_in_transit(chain, chunk, chain->top, word->thread);
    return chain->top;
}

static void claim_chunks(const struct chain *chain, uint64_t end)
{
    walk_claim(chain->walk, chain->claimed_from, end);
    ARRAY_PUSH(&chain->walk->runs,
               (struct chunk_run){{chain->claimed_from, end}, chain->segment.arena});
}

/* Leaves all from `start` to the next plausible chunk unclaimed, and returns that or the limit. */
OUT_OF_LINE static uint64_t skip(struct chain *chain, uint64_t start, uint64_t from)
{
    claim_chunks(chain, start);
    const uint64_t end = MIN(chain->top, chain->segment.limit);
    FOR_EACH_STRETCH(memory, chain->walk->image, from, end)
        for (uint64_t at = align_up(memory.start, CHUNK_ALIGNMENT); at < memory.end;
             at += CHUNK_ALIGNMENT)
            if (chunk_head(chain->walk, at) & PREVIOUS_IN_USE && is_plausible(chain, at))
                return chain->claimed_from = at;
    return chain->claimed_from = end;
}

static uint64_t skip_break(struct chain *chain, uint64_t chunk)
{
    struct walk *walk = chain->walk;
    if (walk->breaks++ == 0)
        walk->first_break = chunk;
    if (!chain->segment.reaches_limit)
        chain->segment.limit = chunk + CHUNK_HEADER;
    uint64_t next = skip(chain, chunk + WORD_SIZE, chunk + CHUNK_HEADER);
    /* Those blocks are newer than the pointers to them, and would pass for the roots of the older.
     */
    if (walk->is_changing)
        walk_claim(walk, chunk, next);
    chain->walk->unwalked_bytes += next - chunk;
    return next;
}

/* An arena that has just got a new heap has yet to fence off the old top. */
static bool is_top(const struct chain *chain, uint64_t chunk, uint64_t size)
{
    const struct segment *segment = &chain->segment;
    if (chain->walk->is_changing)
        return (chunk + size) % PAGE == 0 && size > 0 &&
               (size >= segment->limit - chunk ||
                (chunk == segment->arena->top && !segment->reaches_limit));
    return chunk == chain->top ||
           (!segment->arena->is_main && chain->top == UINT64_MAX && size == segment->limit - chunk);
}

/* Takes whatever is at `chunk`, and returns where to go on. At the end it moves the limit there. */
static uint64_t take_any(struct chain *chain, uint64_t chunk)
{
    struct segment *segment = &chain->segment;
    const uint64_t head = chunk_head(chain->walk, chunk);
    if (is_top(chain, chunk, size_in(head)))
        return segment->limit = take_top(chain, chunk);
    const bool may_be_fence =
        size_in(head) < MIN_CHUNK ||
        (size_in(head) == MIN_CHUNK && segment->limit - chunk <= 2 * MIN_CHUNK);
    uint64_t end = may_be_fence ? fence_end(chain, chunk) : 0;
    /* Past a fence in the middle lies what the program took with sbrk. */
    if (end && segment->reaches_limit && end < segment->limit)
        return skip(chain, end, end);
    if (end)
        return segment->limit = end;
    end = fits(chain, chunk, head) ? take_chunk(chain, chunk, size_in(head))
                                   : take_moving_top(chain, chunk);
    return end ?: skip_break(chain, chunk);
}

FLATTEN uint64_t walk_segment(struct walk *walk, const struct segment *segment)
{
    struct chain chain = chain_of(walk, segment);
    for (uint64_t chunk = segment->first_chunk; chunk < chain.segment.limit;)
        chunk = take_any(&chain, chunk);
    claim_chunks(&chain, chain.segment.limit);
    return chain.segment.limit;
}
