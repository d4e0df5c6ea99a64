#include "findings/backtrace.h"

#include "arch/arch.h"
#include "base/text.h"

enum {
    MAX_CYCLE = 16, /* the longest round of mutual recursion that is folded */
    MAX_START_UP_FRAMES = 4,
    MAX_ALLOCATOR_DEPTH = 2, /* frames between a wrapper and malloc */
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

/* A fingerprint in the making. `perf script` prints return addresses as they are for frame-pointer
 * chains, and one less, from the second on, for DWARF stacks; and nothing in the text says which.
 * So from the third on a frame counts by its distance from the one before, and the second by that
 * alone. Nor does the text name the module of a function that it takes for inlined, as it does
 * many in the C library: so only changes of module count, and the C library's do not. */
struct fingerprint {
    uint64_t hash;
    size_t count;
    uint64_t previous_offset;
    const struct module *previous_module;
};

static void mix_module(struct fingerprint *fingerprint, const struct module *module)
{
    if (!module || module == fingerprint->previous_module || is_c_runtime(module->path))
        return;
    fingerprint->hash = mix_text(fingerprint->hash, path_basename(module->path));
    fingerprint->previous_module = module;
}

static void mix_offset(struct fingerprint *fingerprint, uint64_t offset)
{
    if (fingerprint->count != 1)
        fingerprint->hash =
            hash_mix(fingerprint->hash,
                     offset - (fingerprint->count > 1 ? fingerprint->previous_offset : 0));
    fingerprint->previous_offset = offset;
    fingerprint->count++;
}

uint64_t backtrace_fingerprint(struct symbolizer *symbolizer, stack_id id)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    struct fingerprint fingerprint = {0};
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = stacks_frame(symbolizer->stacks, stack.frames[i]);
        const struct module *module = symbolizer_module_of(symbolizer, stack.frames[i]);
        if (frame->is_inlined)
            continue;
        if (module && is_perf_map_path(module->path)) {
            /* Generated code has no lasting address. */
            fingerprint.hash =
                mix_text(fingerprint.hash, symbolizer_quick_name(symbolizer, stack.frames[i]));
        } else if (!is_file_offset(frame->offset)) {
            /* Of an absolute address, only the place within its page survives randomization. */
            fingerprint.hash = hash_mix(mix_text(fingerprint.hash, frame->function),
                                        frame->offset % ARCH_SMALLEST_PAGE);
        } else {
            mix_module(&fingerprint, module);
            mix_offset(&fingerprint, frame->offset);
        }
    }
    /* With no third frame to pin it down, the second must count by itself. */
    return hash_mix(fingerprint.hash, fingerprint.count == 2 ? fingerprint.previous_offset : 0);
}

static bool is_unnamed_text_in_libc(struct symbolizer *symbolizer, frame_id id)
{
    const struct frame *frame = stacks_frame(symbolizer->stacks, id);
    const struct module *module = symbolizer_module_of(symbolizer, id);
    return frame->is_from_text && !frame->function && module && is_c_runtime(module->path);
}

/* Without libc's debug file, start_thread and clone have no names. Its callbacks, such as qsort's,
 * have more frames or a name above them. */
static bool ends_like_a_thread(struct symbolizer *symbolizer, struct stack stack)
{
    size_t unnamed = 0;
    while (unnamed < stack.depth &&
           is_unnamed_text_in_libc(symbolizer, stack.frames[stack.depth - 1 - unnamed]))
        unnamed++;
    return stack.end == STACK_END_UNKNOWN && unnamed == 2 && stack.depth > 2;
}

enum stack_end backtrace_end(struct symbolizer *symbolizer, stack_id id)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    if (stack.end == STACK_END_COMPLETE || ends_like_a_thread(symbolizer, stack))
        return STACK_END_COMPLETE;
    bool lacks_file = false;
    for (size_t back = 1; back <= MIN(stack.depth, MAX_START_UP_FRAMES); back++) {
        if (symbolizer_is_outermost(symbolizer, stack.frames[stack.depth - back]))
            return STACK_END_COMPLETE;
        lacks_file |= symbolizer_lacks_file(symbolizer, stack.frames[stack.depth - back]);
    }
    /* Only names tell that a chain is whole. */
    bool is_chain = stack.end == STACK_END_UNKNOWN || stack.end == STACK_END_LEFT_CODE;
    return is_chain && lacks_file ? STACK_END_NO_FILE : stack.end;
}

bool is_allocator_wrapper(const struct location *location)
{
    return location->role != CODE_OWN && location->role != CODE_START_UP;
}

bool is_own_code(const struct location *location)
{
    return location->role == CODE_OWN &&
           (location->function || (location->module && !is_perf_map_path(location->module)));
}

static bool is_main(const struct location *location)
{
    return location->function && strcmp(location->function, "main") == 0;
}

static bool is_unnamed_in_libc(const struct location *location)
{
    return !location->function && is_c_runtime(location->module);
}

/* Where the frames that call main or a thread's function begin. */
static size_t count_above_start_up(const location_array *locations)
{
    const struct location *all = locations->items;
    size_t count = 0;
    while (count < locations->count && (count == 0 || all[count].role != CODE_START_UP))
        count++;
    /* Without libc's debug file, start_thread and clone have no names. */
    if (count == locations->count && count > 2 && is_unnamed_in_libc(&all[count - 1]) &&
        is_unnamed_in_libc(&all[count - 2]))
        count -= 2;
    if (count == locations->count) {
        for (size_t i = count; i-- > 0 && count - i <= MAX_START_UP_FRAMES;)
            if (is_main(&all[i]))
                return i + 1;
        return count;
    }
    /* Runtimes have frames of their own above those, and a stripped one's have no names. */
    size_t own = count;
    while (own > 0 && all[own - 1].role == CODE_LIBRARY)
        own--;
    return own ?: count;
}

static size_t first_without_roles(const struct location *all, size_t count, unsigned roles)
{
    size_t index = 0;
    while (index < count && roles >> all[index].role & 1)
        index++;
    return index;
}

#define PASSING_ROLES (1U << CODE_ALLOCATOR | 1U << CODE_COPIER)

size_t backtrace_owner(const location_array *locations)
{
    size_t count = count_above_start_up(locations);
    size_t owner = first_without_roles(locations->items, count, PASSING_ROLES | 1U << CODE_LIBRARY);
    if (owner == count)
        owner = first_without_roles(locations->items, count, PASSING_ROLES);
    return owner < count ? owner : 0;
}

size_t backtrace_named_owner(const location_array *locations)
{
    size_t owner = backtrace_owner(locations);
    size_t count = count_above_start_up(locations);
    /* What a wrapper calls is the inside of an allocator, whatever its name. */
    for (size_t i = owner; i + 1 < count && i <= owner + MAX_ALLOCATOR_DEPTH; i++)
        if (locations->items[i].role == CODE_ALLOCATOR)
            owner = i + 1;
    for (size_t i = owner; i < count; i++)
        if (locations->items[i].function && is_own_code(&locations->items[i]))
            return i;
    return backtrace_owner(locations);
}

const struct location *backtrace_python_line(const location_array *locations)
{
    const struct location *best = NULL;
    int best_rank = 0;
    ARRAY_FOR_EACH(location, locations) {
        const int rank = !location->is_python                  ? 0
                         : location->role != CODE_OWN          ? 1
                         : is_installed_python(location->file) ? 2
                                                               : 3;
        best = rank > best_rank ? location : best;
        best_rank = MAX(rank, best_rank);
    }
    return best;
}

size_t backtrace_find_types(struct symbolizer *symbolizer, const location_array *locations,
                            uint64_t size, const char **names, size_t limit)
{
    size_t owner = backtrace_owner(locations);
    for (size_t i = 0; i < locations->count; i++) {
        const struct location *location = &locations->items[i];
        if (location->role == CODE_COPIER)
            break;
        /* What fopen or getaddrinfo allocates is the C library's type, not its caller's. */
        if (i == owner || (location->role == CODE_LIBRARY && is_c_runtime(location->module)))
            return symbolizer_find_types(symbolizer, location->frame, size, names, limit);
    }
    return 0;
}

/* A recursive function may call itself from several lines. */
static bool same_function(const struct location *a, const struct location *b)
{
    return a->function == b->function && (a->function || a->frame == b->frame);
}

static size_t count_repeats(const struct location *first, size_t available, size_t length)
{
    size_t matching = length;
    while (matching < available && same_function(&first[matching], &first[matching - length]))
        matching++;
    return matching / length;
}

static size_t count_more(const struct location *first, size_t available, size_t length)
{
    size_t count = length;
    for (bool is_member = true; is_member && count < available; count += is_member) {
        is_member = false;
        for (size_t i = 0; i < length && !is_member; i++)
            is_member = same_function(&first[i], &first[count]);
    }
    return count - length;
}

static size_t count_hidden(struct stretch stretch)
{
    return (stretch.repeats - 1) * stretch.length + stretch.more;
}

/* The fold that hides the most. It takes a line itself, so it must hide two. */
static struct stretch best_stretch(const struct location *all, size_t at, size_t count)
{
    struct stretch best = {at, 1, 1, 0};
    for (size_t length = 1; length <= MAX_CYCLE && at + length < count; length++) {
        if (!same_function(&all[at], &all[at + length]))
            continue;
        struct stretch stretch = {at, length, count_repeats(&all[at], count - at, length), 0};
        size_t more = count_more(&all[at], count - at, length);
        if (more >= stretch.repeats * length)
            stretch = (struct stretch){at, length, 1, more};
        if (count_hidden(stretch) > MAX(count_hidden(best), 1))
            best = stretch;
    }
    return best;
}

void backtrace_shorten(const location_array *locations, stretch_array *stretches)
{
    size_t count = count_above_start_up(locations);
    size_t owner = backtrace_owner(locations);
    for (size_t at = 0; at < count;) {
        /* The line that allocates is no part of the recursion. */
        struct stretch stretch =
            at > owner ? best_stretch(locations->items, at, count) : (struct stretch){at, 1, 1, 0};
        ARRAY_PUSH(stretches, stretch);
        at += stretch.length + count_hidden(stretch);
    }
}
