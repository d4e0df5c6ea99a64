#include "replay/text_walk.h"

#include "trace/script/frame.h"

/* perf names no module for an inlined call: it is that of the frame that holds the call. */
static struct span module_of_text_frame(struct script_frame frame, struct span following)
{
    enum {
        MAX_INLINED = 64
    };
    uint64_t address = frame.address;
    struct span none = frame.module;
    for (int i = 0; i < MAX_INLINED && frame.is_inlined && span_is_empty(frame.module); i++)
        if (!script_next_frame(&following, &frame) || frame.address != address)
            return none;
    return frame.module;
}

/* perf also says "(inlined)" of a function whose name in DWARF is not its symbol's. */
static bool is_held_by_next(const struct script_frame *frame, struct span following)
{
    struct script_frame next;
    return frame->is_inlined && script_next_frame(&following, &next) &&
           next.address == frame->address;
}

/* Those that one stack's text gives. */
struct load_biases {
    uint64_t items[16];
    size_t count;
};

static struct load_biases find_load_biases(struct span text)
{
    struct load_biases biases = {0};
    for (struct script_frame frame;
         biases.count < COUNT_OF(biases.items) && script_next_frame(&text, &frame);) {
        size_t i = 0;
        while (i < biases.count && biases.items[i] != frame.load_bias)
            i++;
        if (i == biases.count && frame.load_bias != 0)
            biases.items[biases.count++] = frame.load_bias;
    }
    return biases;
}

/* An inlined call has no module, and so no offset of its own. It is taken to be in the nearest one
 * below. If its own has no other frame here, only the site's id suffers: the text has its name. */
static uint64_t offset_in_module(const struct script_frame *frame, const struct load_biases *biases)
{
    uint64_t bias = frame->load_bias;
    for (size_t i = 0; i < biases->count && span_is_empty(frame->module) && frame->is_inlined; i++)
        if (biases->items[i] <= frame->address && is_file_offset(frame->address - biases->items[i]))
            bias = MAX(bias, biases->items[i]);
    return frame->address - bias;
}

static frame_id intern_text_frame(struct unwinder *unwinder, const struct script_frame *parsed,
                                  struct span following, uint64_t offset, bool *lacks_offsets)
{
    struct span module = module_of_text_frame(*parsed, following);
    AUTO_FREE char *path = span_copy(module);
    struct frame frame = {
        .offset = offset,
        .function =
            stacks_keep_name(unwinder->stacks, parsed->symbol.at, span_length(parsed->symbol)),
        .file = stacks_keep_name(unwinder->stacks, parsed->file.at, span_length(parsed->file)),
        .line = parsed->line,
        .module = *path ? modules_intern(unwinder->modules, path, NULL, 0) : NO_MODULE,
        .is_from_text = true,
        .is_inlined = is_held_by_next(parsed, following),
    };
    *lacks_offsets |= !frame.function && is_absolute_in_file(path, offset);
    return stacks_intern_frame(unwinder->stacks, &frame);
}

/* How far the first frame lies before a return address. Text has offsets in files, which agree with
 * addresses only within a page. It is 1 where perf unwound the stack, and stepped back, itself. */
static uint64_t distance_before(struct span text, uint64_t return_address)
{
    struct script_frame frame;
    return script_next_frame(&text, &frame) ? (return_address - frame.address) % ARCH_SMALLEST_PAGE
                                            : ARCH_SMALLEST_PAGE;
}

static void drop_first_address(struct span *text)
{
    struct script_frame frame;
    while (script_next_frame(text, &frame) && is_held_by_next(&frame, *text))
        continue;
}

const struct walk *walk_text(struct unwinder *unwinder, struct span text, uint64_t caller,
                             bool *lacks_offsets)
{
    struct walk *walk = unwinder->walk;
    walk->depth = 0;
    walk->end = STACK_END_UNKNOWN;
    if (caller && distance_before(text, caller) > 1)
        drop_first_address(&text);
    if (caller && distance_before(text, caller) > 1) /* as for a chain of addresses */
        walk->frames[walk->depth++] = stacks_intern_frame(
            unwinder->stacks, &(struct frame){.offset = caller - 1, .module = NO_MODULE});
    bool is_stepped_back = caller && distance_before(text, caller) == 1;
    const struct load_biases biases = find_load_biases(text);

    for (struct script_frame frame;
         walk->end == STACK_END_UNKNOWN && script_next_frame(&text, &frame);) {
        if (walk->depth == STACK_MAX_DEPTH)
            walk->end = STACK_END_TOO_DEEP;
        else if (frame.address == unwinder->arch->trampoline_page ||
                 span_starts_with(frame.module, "[uprobes"))
            walk->end = STACK_END_PENDING_PROBE;
        else if (frame.is_unmapped && walk->depth > 0)
            walk->end = STACK_END_LEFT_CODE;
        else
            walk->frames[walk->depth++] = intern_text_frame(
                unwinder, &frame, text,
                offset_in_module(&frame, &biases) - (frame.address > 0 && !is_stepped_back),
                lacks_offsets);
    }
    return walk;
}
