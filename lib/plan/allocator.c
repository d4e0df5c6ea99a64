#include "plan/allocator.h"

#include "base/span.h"
#include "elf/elf_file.h"
#include "plan/placement.h"

struct allocator_kind {
    const char *name;
    const char *signatures[7]; /* functions that only it has; any one will do */
    const char *own_prefix;    /* "" if it has none, and NULL if each build chooses its own */
    const char *extra_sets[4];
    const char *message[2]; /* what stands before and after its name in a text that it holds */
};

enum {
    GOOGLE_TCMALLOC,
    JEMALLOC,
    TCMALLOC,
    MIMALLOC,
    MUSL,
    GLIBC,
    UNKNOWN,
};

/* The C libraries come last: a static program may hold one beside another allocator. Others export
 * __libc_malloc too, in order to replace it, so that proves nothing. */
static const struct allocator_kind kinds[] = {
    [GOOGLE_TCMALLOC] = {"tcmalloc",
                         {"TCMallocInternalMalloc", "MallocExtension_Internal_GetStats"},
                         "",
                         {"jemalloc", "operator-new", "extensions"},
                         {NULL}},
    [JEMALLOC] = {"jemalloc",
                  {"mallocx", "rallocx", "dallocx", "sdallocx", "mallctl"},
                  NULL,
                  {"jemalloc", "operator-new"},
                  {"<", ">: "}},
    [TCMALLOC] =
        {"tcmalloc", {"tc_malloc", "tc_free"}, "tc_", {"tcmalloc", "operator-new"}, {"/", ".cc"}},
    [MIMALLOC] = {"mimalloc",
                  {"mi_malloc", "mi_free"},
                  "mi_",
                  {"mimalloc", "operator-new"},
                  {"", ": warning: "}},
    [MUSL] = {"musl", {"__libc_malloc_impl", "__dls3"}, "", {NULL}, {NULL}},
    [GLIBC] = {"glibc", {"__libc_freeres", "_int_malloc"}, "", {NULL}, {NULL}},
    [UNKNOWN] =
        {"an unknown allocator", {NULL}, NULL, {"jemalloc", "operator-new", "extensions"}, {NULL}},
};

static bool exports(const struct binary *binary, const char *name)
{
    const struct function_symbol *function = binary_find_function(binary, name);
    return function && function->is_exported;
}

bool binary_is_libc(const struct binary *binary)
{
    return exports(binary, "__libc_start_main");
}

static const struct function_symbol *find_prefixed(const struct binary *binary, const char *prefix,
                                                   const char *name)
{
    AUTO_FREE char *prefixed = must_format("%s%s", prefix, name);
    return binary_find_function(binary, prefixed);
}

static bool has_any(const struct binary *binary, const char *prefix, const char *const *names)
{
    while (*names && !find_prefixed(binary, prefix, *names))
        names++;
    return *names != NULL;
}

/* Whether the plain names lead to the functions with this prefix. */
static bool replaces_plain_names(const struct binary *binary, const char *prefix)
{
    const struct function_symbol *plain = binary_find_function(binary, "free");
    const struct function_symbol *own = find_prefixed(binary, prefix, "free");
    return plain && own &&
           follow_thunk(binary, plain->address) == follow_thunk(binary, own->address);
}

static bool is_of_kind(const struct binary *binary, const char *prefix,
                       const struct allocator_kind *kind)
{
    /* Wrappers have a mallocx too, and may throw. Even a pruned jemalloc keeps its settings. */
    if (kind == &kinds[JEMALLOC]) {
        AUTO_FREE char *settings = must_format("%smalloc_conf", prefix);
        return has_any(binary, prefix, kind->signatures) &&
               (find_prefixed(binary, prefix, "mallctl") ||
                binary_mentions(binary, (const char *[]){settings, NULL}));
    }
    return (strcmp(prefix, kind->own_prefix) == 0 ||
            (!*prefix && replaces_plain_names(binary, kind->own_prefix))) &&
           has_any(binary, "", kind->signatures);
}

static const struct allocator_kind *identify(const struct binary *binary, const char *prefix)
{
    const struct allocator_kind *kind = kinds;
    while (kind < &kinds[UNKNOWN] && !is_of_kind(binary, prefix, kind))
        kind++;
    return kind;
}

static bool is_usable(const struct binary *binary, const char *prefix)
{
    static const char *const acquiring[] = {"malloc",         "calloc",         "mallocx", "zalloc",
                                            "malloc_aligned", "zalloc_aligned", "new",     NULL};
    static const char *const releasing[] = {"free", "sdallocx", "dallocx", NULL};
    return has_any(binary, prefix, releasing) && has_any(binary, prefix, acquiring);
}

static void add_allocator(allocator_array *allocators, struct binary *binary, const char *prefix,
                          bool provides_malloc)
{
    /* A wrapper may provide malloc alone, and leave free to the C library. */
    if (!provides_malloc && !is_usable(binary, prefix))
        return;
    const struct allocator_kind *kind = identify(binary, prefix);
    ARRAY_FOR_EACH(known, allocators)
        if (known->binary == binary && known->extra_sets == kind->extra_sets &&
            (kind->own_prefix || strcmp(known->prefix, prefix) == 0))
            return;
    ARRAY_PUSH(allocators,
               (struct allocator){kind->name, kind->extra_sets, binary, must_strdup(prefix),
                                  kind != &kinds[UNKNOWN], provides_malloc, kind == &kinds[GLIBC]});
}

static void add_prefixed(allocator_array *allocators, struct binary *binary)
{
    for (const struct allocator_kind *kind = kinds; kind < &kinds[UNKNOWN]; kind++)
        if (kind->own_prefix && *kind->own_prefix)
            add_allocator(allocators, binary, kind->own_prefix, false);
    ARRAY_FOR_EACH(function, &binary->functions) {
        struct span name = span_of(function->name);
        if ((span_drop_suffix(&name, "mallctl") || span_drop_suffix(&name, "mallocx") ||
             span_drop_suffix(&name, "sdallocx") || span_drop_suffix(&name, "dallocx")) &&
            !span_is_empty(name)) {
            AUTO_FREE char *prefix = span_copy(name);
            if (is_of_kind(binary, prefix, &kinds[JEMALLOC]))
                add_allocator(allocators, binary, prefix, false);
        }
    }
}

static void add_all_within(allocator_array *allocators, struct binary *binary)
{
    /* An unknown provider may be a wrapper, and each call would then be traced twice. */
    bool may_be_wrapped = allocators->count > 0 && !allocators->items[0].is_known;
    /* The dynamic linker has a malloc for its own first steps. */
    bool is_skipped = binary_is_libc(binary) ? may_be_wrapped : exports(binary, "__tls_get_addr");
    if (!is_skipped)
        add_allocator(allocators, binary, "", false);
    add_prefixed(allocators, binary);
}

const char *find_nameless_allocator(const struct binary *binary, const allocator_array *found)
{
    ARRAY_FOR_EACH(allocator, found)
        if (allocator->binary == binary && allocator->extra_sets[0])
            return NULL;
    /* Since 3.13 CPython holds a mimalloc that lies idle, or else serves as its pool. */
    if (exports(binary, "PyObject_Malloc"))
        return NULL;
    for (const struct allocator_kind *kind = kinds; kind < &kinds[UNKNOWN]; kind++) {
        if (!kind->message[0])
            continue;
        AUTO_FREE char *text =
            must_format("%s%s%s", kind->message[0], kind->name, kind->message[1]);
        if (binary_holds_text(binary, text))
            return kind->name;
    }
    return NULL;
}

bool binary_has_allocator(struct binary *binary)
{
    CLEANUP(allocators_deinit) allocator_array found = {0};
    add_all_within(&found, binary);
    return found.count > 0 || find_nameless_allocator(binary, &found);
}

static void add_all(const struct target *target, allocator_array *allocators)
{
    AUTO_FREE definition_array providers = {0};
    target_find(target, NULL, "malloc", &providers);
    ARRAY_FOR_EACH(provider, &providers)
        add_allocator(allocators, provider->binary, "", true);
    ARRAY_FOR_EACH(binary, &target->binaries) {
        add_all_within(allocators, *binary);
        if (find_nameless_allocator(*binary, allocators)) {
            binary_load_debug_symbols(*binary);
            add_all_within(allocators, *binary);
        }
    }
}

static struct error *add_chosen(const struct target *target, const char *choice,
                                allocator_array *allocators)
{
    const char *colon = strrchr(choice, ':');
    AUTO_FREE char *wanted =
        must_copy_text(choice, colon ? (size_t)(colon - choice) : strlen(choice));
    CLEANUP(allocators_deinit) allocator_array candidates = {0};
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

    add_all(target, allocators);
    if (allocators->count > 0)
        return NULL;
    if (elf_is_go(executable->elf))
        return error_new("no allocator found: %s is written in Go, and " GO_ADVICE,
                         executable->path);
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
    ARRAY_FREE_EACH(allocator, allocators, free(allocator->prefix));
}
