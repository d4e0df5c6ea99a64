#include "findings/overview/leading.h"

#include "base/text.h"
#include "elf/package.h"
#include "findings/overview/engine.h"

enum {
    LEADING_FINDINGS = 3,
    LEADING_FRAMES = 10, /* further out, a name seldom helps */
    MALLOC_HEADER = 16,  /* GLib leaves room for it, so that its slabs lie side by side */
};

/* GLib before 2.76. What it passes straight on, as under G_SLICE, goes through g_malloc. */
static bool is_slab(const location_array *locations, uint64_t size)
{
    if (__builtin_popcountll(size + MALLOC_HEADER) != 1)
        return false;
    ARRAY_FOR_EACH(location, locations) {
        const char *function = location->function ?: "";
        if (starts_with(function, "g_malloc"))
            return false;
        if (starts_with(function, "g_slice_alloc"))
            return true;
    }
    return false;
}

static void add_nameless(struct findings *findings, const struct location *location, bool is_far)
{
    struct module *module = symbolizer_module_of(findings->symbolizer, location->frame);
    /* A missing file has a warning of its own, and the C library is not where the bug is. */
    if (location->function || !module || module->path[0] != '/' || is_c_runtime(module->path) ||
        symbolizer_lacks_file(findings->symbolizer, location->frame))
        return;
    /* JIT code is the program itself, however many of its runtime's frames come first. */
    if (is_far && !is_perf_map_path(module->path))
        return;
    ARRAY_FOR_EACH(known, &findings->overview.nameless)
        if (known->module == module)
            return;
    ARRAY_PUSH(&findings->overview.nameless,
               (struct nameless_module){module, module_debug_package(module)});
}

static void inspect(struct findings *findings, size_t index)
{
    struct overview *overview = &findings->overview;
    const struct site_row *row = findings->list.items[index].members[0];
    AUTO_FREE location_array locations = {0};
    symbolize_stack(findings->symbolizer, row->stack, &locations);
    if (locations.count == 0)
        return;

    size_t owner = backtrace_owner(&locations);
    enum engine engine = engine_of_file(locations.items[owner].module ?: "", NULL);
    if (index == 0 && engine != ENGINE_NONE) {
        overview->engine = engine;
        overview->engine_allocates = true;
    }
    if (overview->slab_rank == 0 && is_slab(&locations, row->largest))
        overview->slab_rank = index + 1;
    for (size_t i = 0; i < locations.count; i++)
        add_nameless(findings, &locations.items[i], i >= owner + LEADING_FRAMES);
}

void inspect_leading_findings(struct findings *findings)
{
    for (size_t i = 0; i < MIN(findings->list.count, LEADING_FINDINGS); i++)
        if (findings->list.items[i].verdict == VERDICT_LEAK || findings->list.items[i].is_suspect)
            inspect(findings, i);
}
