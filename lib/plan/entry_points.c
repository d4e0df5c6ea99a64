#include "plan/entry_points.h"

#include "base/text.h"
#include "plan/placement.h"

enum {
    MAX_NAMED = 8
};

static const char *const may_take_or_release[] = {
    "mi_*alloc*",   "mi_*free*",        "mi_*new*",        "mi_*dup*",
    "tc_*alloc*",   "tc_*free*",        "tc_new*",         "tc_delete*",
    "*allocx*",     "free_*sized",      "_Zn[wa]m*",       "_Zd[la]Pv*",
    "reallocarray", "*size_returning*", "__alloc_token_*", NULL};

/* These only ask or set something, make a heap or a profiler, construct in place, do nothing, or
 * serve an operator new that is out of memory. */
/* clang-format off */
static const char *const need_no_probe[] = {
    "*_size", "*_stats", "*[nsx]allocx*", "*_new_mode", "mi_register_*", "mi_heap_new*",
    "mi_subproc_new", "mi_*profiler_new", "_Zn[wa]mPv", "_Zd[la]PvS_", "mi_wdupenv_s",
    "mi_heap_try_new", NULL};

/* These do their work through a function that is traced, unless the compiler has inlined that. */
static const char *const delegate[] = {
    "mi_aligned_*", "mi_reallocarr", "mi_new_realloc*", "mi_mbsdup", "mi_wcsdup", "mi_dupenv_s",
    "reallocarray", NULL};
/* clang-format on */

static bool is_planned(const struct binary *binary, uint64_t address,
                       const struct function_plan *planned, size_t count)
{
    const uint64_t behind_thunk = follow_thunk(binary, address);
    for (size_t i = 0; i < count; i++)
        if (is_defined_at(&planned[i], binary, address) ||
            is_defined_at(&planned[i], binary, behind_thunk))
            return true;
    return false;
}

static bool uses_planned(const struct binary *binary, uint64_t address,
                         const struct function_plan *planned, size_t count)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, binary, address);
    ARRAY_FOR_EACH(node, &flow.nodes) {
        const struct function_symbol *callee =
            node->instruction.kind == INSTRUCTION_CALL
                ? binary_find_function(binary, binary_callee(binary, &node->instruction))
                : NULL;
        if (is_planned(binary, callee ? callee->address : node->instruction.address, planned,
                       count))
            return true;
    }
    return false;
}

static bool is_unknown(const struct binary *binary, const struct function_symbol *function,
                       const struct function_plan *planned, size_t count)
{
    if (!function->is_exported || !matches_any(function->name, may_take_or_release) ||
        matches_any(function->name, need_no_probe))
        return false;
    return matches_any(function->name, delegate)
               ? !uses_planned(binary, function->address, planned, count)
               : !is_planned(binary, function->address, planned, count);
}

void warn_of_unknown_entry_points(const struct allocator *allocator,
                                  const struct function_plan *planned, size_t count,
                                  struct warnings *warnings)
{
    const struct binary *binary = allocator->binary;
    if (!allocator->is_known || !allocator->extra_sets[0])
        return;
    AUTO_FREE char *names = NULL;
    size_t unknown = 0;
    ARRAY_FOR_EACH(function, &binary->functions)
        if (is_unknown(binary, function, planned, count) && unknown++ < MAX_NAMED)
            must_append(&names, ", ", "%s", function->name);
    if (unknown > 0)
        warnings_add(warnings,
                     "%s exports %s%s, which perf-leak does not know; if the program calls %s, "
                     "blocks may be missed, or look leaked though they were freed",
                     binary->path, names, unknown > MAX_NAMED ? " and more" : "",
                     unknown > 1 ? "them" : "it");
}
