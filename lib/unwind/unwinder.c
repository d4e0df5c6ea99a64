#include "unwind/unwinder.h"

#include "base/text.h"
#include "elf/call_sites.h"

enum {
    CACHE_BITS = 14
};

/* Stand-ins for a frame's id. */
#define NOT_CODE (NO_ID - 1)
#define TRAMPOLINE (NO_ID - 2)

struct located_address {
    uint64_t address;
    uint32_t version; /* of the address space */
    frame_id frame;
};

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct stacks *stacks)
{
    *unwinder = (struct unwinder){
        .arch = arch_host(),
        .modules = modules,
        .stacks = stacks,
        .cache = must_alloc(1 << CACHE_BITS, sizeof *unwinder->cache),
        .walk = must_alloc(1, sizeof *unwinder->walk),
    };
    unwinder->cache[0].frame = NOT_CODE; /* the one zeroed entry that address 0 would match */
}

void unwinder_deinit(struct unwinder *unwinder)
{
    ARRAY_FREE_EACH(rule, &unwinder->rule_of_frame, rule_deinit(rule));
    free(unwinder->cache);
    free(unwinder->walk);
}

static frame_id locate_slowly(struct unwinder *unwinder, const struct address_space *space,
                              uint64_t address, bool is_exact)
{
    const struct mapping *mapping = address_space_find(space, address + 1);
    if (address + 1 == unwinder->arch->trampoline_page ||
        (mapping && starts_with(unwinder->modules->list.items[mapping->module]->path, "[uprobes")))
        return TRAMPOLINE;
    mapping = address_space_find(space, address);
    if (!mapping)
        return NOT_CODE;

    struct module *module = unwinder->modules->list.items[mapping->module];
    uint64_t offset = module->is_jit ? address : address - mapping->start + mapping->file_offset;
    size_t known = unwinder->stacks->frames.strings.count;
    frame_id frame = stacks_intern_frame(
        unwinder->stacks, &(struct frame){.offset = offset, .module = mapping->module});
    if (frame == known && !is_exact)
        module_note_call(module, offset);
    return frame;
}

static inline frame_id locate(struct unwinder *unwinder, const struct address_space *space,
                              uint64_t address, bool is_exact)
{
    struct located_address *entry =
        &unwinder->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    if (UNLIKELY(entry->address != address || entry->version != space->version))
        *entry = (struct located_address){address, space->version,
                                          locate_slowly(unwinder, space, address, is_exact)};
    return entry->frame;
}

static void append(struct walk *walk, frame_id frame, uint64_t address)
{
    walk->frames[walk->depth] = frame;
    walk->addresses[walk->depth++] = address + 1;
}

static enum stack_end end_outside_code(struct unwinder *unwinder, frame_id stand_in,
                                       uint64_t address)
{
    if (stand_in == TRAMPOLINE)
        return STACK_END_PENDING_PROBE;
    /* The first address is true even if its mapping went unrecorded. */
    if (unwinder->walk->depth == 0)
        append(unwinder->walk,
               stacks_intern_frame(unwinder->stacks,
                                   &(struct frame){.offset = address, .module = NO_MODULE}),
               address);
    return STACK_END_LEFT_CODE;
}

static inline enum stack_end add_frame(struct unwinder *unwinder, const struct address_space *space,
                                       uint64_t address, bool is_exact)
{
    address -= !is_exact;
    if (UNLIKELY(unwinder->walk->depth == STACK_MAX_DEPTH))
        return STACK_END_TOO_DEEP;
    frame_id frame = locate(unwinder, space, address, is_exact);
    if (UNLIKELY(frame >= TRAMPOLINE))
        return end_outside_code(unwinder, frame, address);
    append(unwinder->walk, frame, address);
    return STACK_GOES_ON;
}

const struct walk *unwind_chain(struct unwinder *unwinder, const struct address_space *space,
                                const void *addresses, size_t count)
{
    struct walk *walk = unwinder->walk;
    size_t depth = 0;
    for (walk->end = STACK_END_UNKNOWN; depth < MIN(count, STACK_MAX_DEPTH); depth++) {
        uint64_t address;
        memcpy(&address, (const char *)addresses + depth * sizeof address, sizeof address);
        frame_id frame = locate(unwinder, space, address - 1, false);
        if (UNLIKELY(frame >= TRAMPOLINE)) {
            walk->depth = depth;
            walk->end = end_outside_code(unwinder, frame, address - 1);
            return walk;
        }
        walk->frames[depth] = frame;
        walk->addresses[depth] = address;
    }
    walk->depth = depth;
    if (depth < count)
        walk->end = STACK_END_TOO_DEEP;
    return walk;
}

static const struct rule *rule_of(struct unwinder *unwinder, frame_id id)
{
    struct rule *rule = ARRAY_AT_GROWING(&unwinder->rule_of_frame, id);
    if (UNLIKELY(rule->kind == RULE_UNDECODED)) {
        const struct frame *frame = stacks_frame(unwinder->stacks, id);
        rule_decode(rule, unwinder->arch, unwinder->modules->list.items[frame->module],
                    frame->offset);
    }
    return rule;
}

static enum stack_end walk_snapshot(struct unwinder *unwinder, const struct address_space *space,
                                    struct snapshot *snapshot, bool is_at_ret)
{
    struct walk *walk = unwinder->walk;
    const struct arch *arch = unwinder->arch;
    const struct rule rule_at_ret = {RULE_OFFSETS, .layout = arch->at_ret};
    for (bool was_guess = false;;) {
        uint64_t address = snapshot->registers.values[arch->instruction_pointer];
        if (address == 0)
            return STACK_END_COMPLETE;
        enum stack_end end = add_frame(unwinder, space, address, snapshot->is_exact);
        if (end != STACK_GOES_ON)
            return was_guess && end == STACK_END_LEFT_CODE ? STACK_END_NO_RULES : end;

        const struct rule *rule = is_at_ret && walk->depth == 1
                                      ? &rule_at_ret
                                      : rule_of(unwinder, walk->frames[walk->depth - 1]);
        end = rule_apply(rule, snapshot);
        if (end != STACK_GOES_ON)
            return end;
        was_guess = rule->kind == RULE_FRAME_POINTER;
    }
}

const struct walk *unwind_snapshot(struct unwinder *unwinder, const struct address_space *space,
                                   struct registers registers, bool is_exact,
                                   struct stack_copy stack)
{
    const struct arch *arch = unwinder->arch;
    const register_set needed =
        REGISTER_BIT(arch->instruction_pointer) | REGISTER_BIT(arch->stack_pointer);
    const uint64_t end_of_code = space->mappings.count > 0 ? ARRAY_LAST(&space->mappings)->end : 0;
    if (!is_exact) /* a call has just used it */
        registers.known &= ~arch_link_register(arch);
    struct snapshot snapshot = {arch,        registers,  registers.values[arch->stack_pointer],
                                stack.bytes, stack.size, arch_code_mask(arch, end_of_code),
                                is_exact};
    struct walk *walk = unwinder->walk;
    walk->depth = 0;
    walk->end = (registers.known & needed) == needed
                    ? walk_snapshot(unwinder, space, &snapshot, stack.is_at_ret)
                    : STACK_END_NOT_RECORDED;
    /* A probe cannot take a page fault, so the copy stops early at a page that was never touched,
     * such as the middle of a large local buffer. A larger snapshot would stop there too. */
    if (walk->end == STACK_END_SNAPSHOT && !stack.is_full)
        walk->end = STACK_END_ABSENT_PAGE;
    walk->bottom = snapshot.start;
    walk->top = snapshot.registers.values[arch->stack_pointer];
    return walk;
}
