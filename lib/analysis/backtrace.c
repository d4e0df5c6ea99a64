#include "analysis/backtrace.h"

#include "base/text.h"

enum {
    MAX_CYCLE = 8
}; /* the longest round of mutual recursion that is folded */

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

uint64_t backtrace_fingerprint(const struct symbolizer *symbolizer, uint32_t stack_id)
{
    struct stack stack = stacks_get(symbolizer->stacks, stack_id);
    uint64_t hash = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = stacks_frame(symbolizer->stacks, stack.frames[i]);
        const struct module *module =
            frame->module == NO_ID ? NULL : symbolizer->modules->list.items[frame->module];
        if (frame->is_inlined && i + 1 < stack.depth &&
            stacks_frame(symbolizer->stacks, stack.frames[i + 1])->offset == frame->offset)
            continue;
        /* Of an absolute address, only the place within its page survives randomization. */
        bool is_absolute = !module || module->is_jit || frame->offset > UINT32_MAX;
        hash = mix_text(hash, is_absolute ? frame->function : path_basename(module->path));
        hash = hash_mix(hash, is_absolute ? frame->offset % 4096 : frame->offset);
    }
    return hash_mix(hash, 0);
}

static bool is_start_up(const char *function)
{
    static const char *const names[] = {
        "_start",          "_start_c",
        "_dl_start*",      "_dlstart*",
        "__libc_start_*",  "libc_start_main_stage2",
        "start_thread",    "clone",
        "clone3",          "__clone",
        "__clone3",        "__GI___clone*",
        "__start_context", NULL,
    };
    return function && matches_any(function, names);
}

static bool is_main(const char *function)
{
    return function && strcmp(function, "main") == 0;
}

enum stack_end backtrace_end(struct symbolizer *symbolizer, uint32_t stack_id)
{
    enum {
        FRAMES_BELOW_MAIN = 3
    };
    struct stack stack = stacks_get(symbolizer->stacks, stack_id);
    if (stack.end == STACK_END_COMPLETE)
        return stack.end;
    for (size_t back = 1; back <= MIN(stack.depth, FRAMES_BELOW_MAIN + 1); back++) {
        const char *function = symbolizer_quick_name(symbolizer, stack.frames[stack.depth - back]);
        if (is_start_up(function) || is_main(function))
            return STACK_END_COMPLETE;
    }
    return stack.end;
}

bool is_allocator_wrapper(const struct location *location)
{
    static const char *const names[] = {
        /* C */
        "*[mcv]alloc",
        "*[mcv]alloc[0-9]",
        "*[mc]alloc_n",
        "*malloc0_n",
        "*realloc",
        "*realloc_n",
        "*reallocarray",
        "*[MC]alloc",
        "*Realloc",
        "*zalloc",
        "*mem_alloc*",
        "*memalign",
        "*aligned_alloc",
        "*malloc_usable",
        "*strdup",
        "*strndup",
        "*wcsdup",
        "*memdup",
        "*memdup2",
        "*asprintf",
        "*asprintf_chk",
        "*asprintf_internal",
        "g_strdup_*printf",
        "g_strconcat",
        "g_slice_alloc*",
        "g_slice_copy",
        "*_cleanup_alloc",
        "xmalloc_*",
        /* C++ */
        "operator new*",
        "*allocator<*>::allocate",
        "*allocator_traits<*>::allocate",
        "*::_M_allocate*",
        "*::_M_create*",
        "*::_M_construct*",
        "*::_M_mutate",
        "*::_M_realloc_*",
        "*::_M_get_node",
        "std::make_unique<*",
        "std::*::__libcpp_allocate*",
        "std::*::__libcpp_operator_new*",
        /* Rust */
        "__rust_*alloc*",
        "__rdl_*",
        "__rg_*",
        "__rustc::*alloc*",
        "alloc::alloc::*",
        "<alloc::alloc::*",
        "alloc::raw_vec::*",
        "<alloc::raw_vec::*",
        "std::sys::*alloc*",
        NULL,
    };
    /* Whatever its name, code inlined from the C++ or Rust library is not where the bug is. */
    static const char *const files[] = {"*/include/c++/*", "/rustc/*/library/*",
                                        "*/rustc-*/library/*", NULL};
    return (location->function && matches_any(location->function, names)) ||
           (location->file && matches_any(location->file, files));
}

size_t backtrace_owner(const location_array *locations)
{
    for (size_t i = 0; i < locations->count; i++)
        if (!is_allocator_wrapper(&locations->items[i]))
            return i;
    return 0;
}

static bool is_in_c_library(const struct location *location)
{
    static const char *const libraries[] = {"libc.so*", "libc-*.so", "libpthread*", "ld-musl-*",
                                            NULL};
    return location->module && matches_any(path_basename(location->module), libraries);
}

/* In a stripped program main has no name, but start-up code is still libc's and its caller. */
static size_t count_above_start_up(const location_array *locations)
{
    const struct location *all = locations->items;
    for (size_t i = locations->count; i-- > 0;)
        if (is_main(all[i].function))
            return i + 1;

    size_t count = locations->count;
    for (size_t i = locations->count; i-- > 1 && locations->count - i <= 4;)
        if (is_start_up(all[i].function))
            count = i;
    while (count < locations->count && count > 1 && !all[count - 1].function &&
           is_in_c_library(&all[count - 1]))
        count--;
    return count;
}

static bool same_call(const struct location *a, const struct location *b)
{
    return a->frame == b->frame && a->function == b->function && a->line == b->line;
}

static size_t count_repeats(const struct location *first, size_t available, size_t length)
{
    size_t matching = length;
    while (matching < available && same_call(&first[matching], &first[matching - length]))
        matching++;
    return matching / length;
}

void backtrace_shorten(const location_array *locations, stretch_array *stretches)
{
    size_t count = count_above_start_up(locations);
    for (size_t at = 0; at < count;) {
        struct stretch best = {at, 1, 1};
        for (size_t length = 1; length <= MAX_CYCLE && at + 2 * length <= count; length++) {
            size_t repeats = count_repeats(&locations->items[at], count - at, length);
            if (repeats > 1 && repeats * length > best.repeats * best.length)
                best = (struct stretch){at, length, repeats};
        }
        ARRAY_PUSH(stretches, best);
        at += best.length * best.repeats;
    }
}
