#include "capture/allocator.h"

#include "base/span.h"

struct allocator_kind {
    const char *name;
    const char *signature; /* a function that only it has, before any prefix is added */
    const char *own_prefix;
    const char *extra_sets[3];
};

/* The C libraries come last: a static program may hold one beside another allocator. */
static const struct allocator_kind kinds[] = {
    {"jemalloc", "mallocx", NULL, {"jemalloc", "operator-new"}},
    {"tcmalloc", "tc_malloc", "tc_", {"tcmalloc", "operator-new"}},
    {"mimalloc", "mi_malloc", "mi_", {"mimalloc", "operator-new"}},

    {"musl", "__libc_malloc_impl", NULL, {NULL}},
    {"musl", "__dls3", NULL, {NULL}},
    {"glibc", "__libc_malloc", NULL, {NULL}},
};

static const struct allocator_kind unknown_kind = {
    "an unknown allocator", NULL, NULL, {"operator-new"}};

bool binary_is_libc(const struct binary *binary)
{
    const struct function_symbol *start = binary_find_function(binary, "__libc_start_main");
    return start && start->is_exported;
}

static const struct allocator_kind *identify(const struct binary *binary, const char *prefix)
{
    for (const struct allocator_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        AUTO_FREE char *signature =
            must_format("%s%s", kind->own_prefix ? "" : prefix, kind->signature);

        AUTO_FREE char *entry = must_format("%smalloc", prefix);
        const struct function_symbol *mark = binary_find_function(binary, signature);
        /* tcmalloc and mimalloc have one prefix; any other belongs to something else. */
        if (mark && (!kind->own_prefix || !*prefix || strcmp(entry, signature) == 0))
            return kind;
    }
    return &unknown_kind;
}

static const struct function_symbol *find_prefixed(const struct binary *binary, const char *prefix,
                                                   const char *name)
{
    AUTO_FREE char *prefixed = must_format("%s%s", prefix, name);
    return binary_find_function(binary, prefixed);
}

static void add_allocator(allocator_array *allocators, struct binary *binary, const char *prefix,
                          bool provides_malloc)
{
    /* A wrapper may provide malloc alone, and leave free to the C library. */
    if (!provides_malloc &&
        (!find_prefixed(binary, prefix, "malloc") || !find_prefixed(binary, prefix, "free")))
        return;
    const struct allocator_kind *kind = identify(binary, prefix);
    ARRAY_FOR_EACH(known, allocators)
        if (known->binary == binary && strcmp(known->name, kind->name) == 0)
            return;
    ARRAY_PUSH(allocators, (struct allocator){kind->name, kind->extra_sets, binary,
                                              must_strdup(prefix), provides_malloc});
}

static void add_prefixed(allocator_array *allocators, struct binary *binary)
{
    for (const struct allocator_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (kind->own_prefix)
            add_allocator(allocators, binary, kind->own_prefix, false);
    ARRAY_FOR_EACH(function, &binary->functions) {
        struct span name = span_of(function->name);
        if (span_drop_suffix(&name, "mallctl") && !span_is_empty(name)) {
            AUTO_FREE char *prefix = must_copy_text(name.at, span_length(name));
            add_allocator(allocators, binary, prefix, false);
        }
    }
}

static void add_all_in_use(const struct target *target, allocator_array *allocators)
{
    definition_array providers = {0};
    target_find(target, NULL, "malloc", &providers);
    ARRAY_FOR_EACH(provider, &providers)
        add_allocator(allocators, provider->binary, "", true);
    ARRAY_FREE(&providers);
    ARRAY_FOR_EACH(binary, &target->binaries)
        add_prefixed(allocators, *binary);
}

static struct error *add_chosen(const struct target *target, const char *choice,
                                allocator_array *allocators)
{
    const char *colon = strrchr(choice, ':');
    AUTO_FREE char *wanted =
        must_copy_text(choice, colon ? (size_t)(colon - choice) : strlen(choice));
    allocator_array candidates = {0};
    ARRAY_FOR_EACH(binary, &target->binaries) {
        add_allocator(&candidates, *binary, colon ? colon + 1 : "", false);
        if (!colon)
            add_prefixed(&candidates, *binary);
    }

    AUTO_FREE char *offered = NULL;
    ARRAY_FOR_EACH(candidate, &candidates) {
        must_append(&offered, ", ", "%s in %s", candidate->name, candidate->binary->path);
        if (allocators->count == 0 &&
            (strcmp(candidate->name, wanted) == 0 || binary_matches(candidate->binary, wanted)))
            add_allocator(allocators, candidate->binary, candidate->prefix, false);
    }
    allocators_deinit(&candidates);
    return allocators->count > 0 ? NULL
                                 : error_new("the program has no allocator `%s`; it has %s", choice,
                                             offered ?: "none");
}

struct error *find_allocators(const struct target *target, const char *choice,
                              allocator_array *allocators)
{
    *allocators = (allocator_array){0};
    struct binary *executable = target->binaries.items[0];
    bool is_static = !binary_interpreter(executable);
    if (is_static || choice)
        binary_load_debug_symbols(executable);
    if (choice)
        return add_chosen(target, choice, allocators);

    add_all_in_use(target, allocators);
    if (allocators->count > 0)
        return NULL;
    if (is_static && !executable->has_symbol_table)
        return error_new("no allocator found: %s is statically linked and stripped, so its malloc "
                         "has no name; install its debug symbols, or run an unstripped build",
                         executable->path);
    return error_new("no allocator found: nothing that %s has loaded defines malloc and free; name "
                     "one with --allocator FILE:PREFIX, or describe it in a file for --probes",
                     executable->path);
}

void allocators_deinit(allocator_array *allocators)
{
    ARRAY_FOR_EACH(allocator, allocators)
        free(allocator->prefix);
    ARRAY_FREE(allocators);
}
