#include "replay/backtracer.h"

#include "replay/chain_cache.h"
#include "replay/text_walk.h"

/* Garbage frames make texts without number, so the cache starts again when it is this large. */
#define TEXT_CACHE_SIZE (16 * MIB)

void backtracer_init(struct backtracer *backtracer, struct modules *modules, struct stacks *stacks)
{
    *backtracer = (struct backtracer){.modules = modules, .stacks = stacks};
    backtracer->chains = must_alloc(1, sizeof *backtracer->chains);
    unwinder_init(&backtracer->unwinder, modules, stacks);
}

void backtracer_deinit(struct backtracer *backtracer)
{
    unwinder_deinit(&backtracer->unwinder);
    address_spaces_deinit(&backtracer->spaces);
    chain_cache_destroy(backtracer->chains);
    string_set_deinit(&backtracer->texts);
    ARRAY_FREE(&backtracer->stack_of_text);
    number_set_deinit(&backtracer->threads);
    ARRAY_FREE(&backtracer->extents);
}

bool backtracer_follow(struct backtracer *backtracer, const struct record *record)
{
    if (record->kind == RECORD_MAP) {
        const struct map_record *map = (const struct map_record *)record->words;
        module_id module = modules_intern_mapped(backtracer->modules, record->pid, map->path,
                                                 &map->build_id, map->inode);
        address_spaces_map(&backtracer->spaces, record->pid,
                           (struct mapping){map->start, saturating_add(map->start, map->length),
                                            map->file_offset, module});
    } else if (record->kind == RECORD_FORK) {
        address_spaces_fork(&backtracer->spaces, (int32_t)record->words[0], record->pid);
    } else if (record->kind == RECORD_EXEC) {
        address_spaces_exec(&backtracer->spaces, record->pid);
    }
    return record->kind == RECORD_EXIT &&
           address_spaces_exit(&backtracer->spaces, record->pid, record->tid);
}

static stack_id intern_walk(struct backtracer *backtracer, const struct walk *walk, size_t skipped,
                            enum stack_end end)
{
    skipped = MIN(skipped, walk->depth);
    bool is_told = end != STACK_END_UNKNOWN && end < STACK_END_COUNT;
    return stacks_intern(
        backtracer->stacks,
        (struct stack){walk->frames + skipped, walk->depth - skipped, is_told ? end : walk->end});
}

static stack_id intern_text(struct backtracer *backtracer, const struct record *sample,
                            struct stack_hints hints)
{
    if (backtracer->texts.total_size > TEXT_CACHE_SIZE) {
        string_set_deinit(&backtracer->texts);
        backtracer->stack_of_text.count = 0;
    }
    struct span text = {record_stack(sample),
                        (const char *)record_stack(sample) + record_stack_size(sample)};
    uint32_t id = string_set_intern(&backtracer->texts, text.at, span_length(text));
    bool is_new = id == backtracer->stack_of_text.count;
    struct text_stack *known = ARRAY_AT_GROWING(&backtracer->stack_of_text, id);
    if (is_new || known->caller != hints.caller) {
        const struct walk *walk =
            walk_text(&backtracer->unwinder, text, hints.caller, &backtracer->lacks_offsets);
        *known = (struct text_stack){intern_walk(backtracer, walk, 0, hints.end), hints.caller};
    }
    return known->stack;
}

/* `end` matters only to a new stack, so it is no part of the cache's key. */
static stack_id intern_addresses(struct backtracer *backtracer, int32_t pid,
                                 const uint64_t *addresses, size_t depth, enum stack_end end)
{
    const struct address_space *space = address_space_of(&backtracer->spaces, pid);
    struct chain chain = {addresses, depth, space->version};
    struct cached_chain *cached = depth > 0 && depth <= CHAIN_CACHE_MAX_DEPTH
                                      ? chain_cache_place(backtracer->chains, chain)
                                      : NULL;
    if (cached && cached_chain_is(cached, chain))
        return cached->stack;
    const struct walk *walk = unwind_chain(&backtracer->unwinder, space, addresses, depth);
    stack_id stack = intern_walk(backtracer, walk, 0, end);
    if (cached)
        cached_chain_set(cached, chain, stack);
    return stack;
}

static stack_id intern_chain(struct backtracer *backtracer, const struct record *sample,
                             struct stack_hints hints)
{
    const uint64_t *chain = record_stack(sample);
    size_t count = record_stack_size(sample) / sizeof *chain;
    uint64_t patched[STACK_MAX_DEPTH];
    if (hints.caller && count > 1 && chain[1] == hints.caller) {
        chain++;
        count--;
    } else if (hints.caller && count > 0) {
        /* At a `ret` the frame pointer is already the caller's, so the chain skips the caller. */
        count = MIN(count, STACK_MAX_DEPTH);
        chain = memcpy(patched, chain, count * sizeof *chain);
        patched[0] = hints.caller;
    }
    return intern_addresses(backtracer, sample->pid, chain, count,
                            sample->stack_form == STACK_CHAIN ? hints.end : STACK_END_NOT_RECORDED);
}

static void note_extent(struct backtracer *backtracer, int32_t tid, const struct walk *walk)
{
    struct stack_extent *extent = ARRAY_AT_GROWING(
        &backtracer->extents, number_set_intern(&backtracer->threads, (uint32_t)tid));
    if (walk->end == STACK_END_COMPLETE)
        extent->top = walk->top;
    else if (walk->end == STACK_END_SNAPSHOT)
        extent->deepest = MIN(extent->deepest ?: UINT64_MAX, walk->bottom);
}

uint64_t backtracer_needed_snapshot(const struct backtracer *backtracer)
{
    uint64_t needed = 0;
    ARRAY_FOR_EACH(extent, &backtracer->extents) {
        if (extent->deepest == 0)
            continue;
        if (extent->top <= extent->deepest)
            return 0;
        needed = MAX(needed, extent->top - extent->deepest);
    }
    return needed;
}

static stack_id intern_snapshot(struct backtracer *backtracer, const struct record *sample,
                                struct stack_hints hints)
{
    const struct snapshot_header *header = record_stack(sample);
    const uint64_t *words = (const uint64_t *)(header + 1);
    size_t count = (size_t)__builtin_popcountll(header->register_mask);
    struct registers registers;
    arch_unpack_registers(backtracer->unwinder.arch, header->register_mask, words, &registers);
    struct stack_copy copy = {words + count,
                              record_stack_size(sample) - sizeof *header - count * sizeof *words,
                              header->is_full, hints.caller != 0};
    backtracer->largest_snapshot = MAX(backtracer->largest_snapshot, copy.size);

    const struct address_space *space = address_space_of(&backtracer->spaces, sample->pid);
    bool is_inside = copy.is_at_ret;
    const struct walk *walk =
        unwind_snapshot(&backtracer->unwinder, space, registers, is_inside, copy);
    note_extent(backtracer, sample->tid, walk);
    return intern_walk(backtracer, walk, is_inside, STACK_END_UNKNOWN);
}

stack_id backtracer_intern(struct backtracer *backtracer, const struct record *sample,
                           struct stack_hints hints)
{
    switch (sample->stack_form) {
    case STACK_TEXT:
        return intern_text(backtracer, sample, hints);
    case STACK_SNAPSHOT:
        return intern_snapshot(backtracer, sample, hints);
    default:
        return intern_chain(backtracer, sample, hints);
    }
}
