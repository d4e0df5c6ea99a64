/* What a suppression matches. */
#include "base/span.h"
#include "base/text.h"
#include "findings/suppressions.h"
#include "symbols/demangle.h"

struct wildcards {
    struct span pattern;
    bool has_question_mark;             /* as a wildcard */
    bool is_open_before, is_open_after; /* as if there were a star at that end */
};

/* Not fnmatch: brackets and backslashes stand for themselves in both kinds of file. */
static bool matches(struct wildcards wildcards, const char *text)
{
    const char *at = wildcards.pattern.at;
    const char *after_star = wildcards.is_open_before ? at : NULL;
    for (const char *retry = text; text;) {
        bool is_done = at == wildcards.pattern.end;
        if (is_done && (wildcards.is_open_after || !*text))
            return true;
        if (!is_done && *at == '*') {
            after_star = ++at;
            retry = text;
        } else if (!is_done && *text &&
                   (*at == *text || (*at == '?' && wildcards.has_question_mark))) {
            at++;
            text++;
        } else if (after_star && *retry) {
            at = after_star;
            text = ++retry;
        } else {
            break;
        }
    }
    return false;
}

static bool matches_whole(const char *pattern, const char *text)
{
    return matches((struct wildcards){.pattern = span_of(pattern), .has_question_mark = true},
                   text);
}

static bool matches_anywhere(const char *pattern, const location_array *locations)
{
    struct wildcards wildcards = {.pattern = span_of(pattern)};
    wildcards.is_open_before = !span_drop_prefix(&wildcards.pattern, "^");
    wildcards.is_open_after = !span_drop_suffix(&wildcards.pattern, "$");
    /* The sanitizer's names have their parameters, and ours do not. */
    struct wildcards bare = {wildcards.pattern, false, wildcards.is_open_before, false};
    const char *parameters = memchr(bare.pattern.at, '(', span_length(bare.pattern));
    bool has_parameters = parameters && parameters > bare.pattern.at && parameters[-1] != '*' &&
                          !starts_with(parameters, "(anonymous");
    bare.pattern.end = has_parameters ? parameters : bare.pattern.end;

    ARRAY_FOR_EACH(location, locations)
        if (matches(wildcards, location->function) || matches(wildcards, location->symbol) ||
            matches(wildcards, location->file) || matches(wildcards, location->module) ||
            (has_parameters && matches(bare, location->function)))
            return true;
    return false;
}

static bool matches_location(const struct pattern *pattern, const struct location *location)
{
    if (pattern->kind == PATTERN_OBJECT)
        return matches_whole(pattern->text, location->module ?: "???");
    if (pattern->kind == PATTERN_SOURCE)
        return location->file && matches_whole(pattern->text, path_basename(location->file)) &&
               (pattern->line == 0 || pattern->line == location->line);
    if (strcmp(pattern->text, "(below main)") == 0)
        return location->role == CODE_START_UP;
    bool has_symbol = location->symbol && is_mangled(location->symbol);
    if (pattern->demangled && !has_symbol && location->function &&
        strcmp(pattern->demangled, location->function) == 0)
        return true;
    return matches_whole(pattern->text, location->symbol) ||
           matches_whole(pattern->text, location->bare_name) ||
           matches_whole(pattern->text, location->function ?: "???");
}

static bool is_function_among(const struct pattern *pattern, const char *const *names)
{
    return pattern->kind == PATTERN_FUNCTION && matches_any(pattern->text, names);
}

static const char *const allocators[] = {
    "malloc",        "calloc", "realloc", "reallocarray",   "memalign",
    "aligned_alloc", "valloc", "pvalloc", "posix_memalign", NULL,
};

static bool is_named_among(const struct location *location, const char *const *names)
{
    return location->function && matches_any(location->function, names);
}

/* Whether it is more than `...` or wildcards, which prove nothing of a stack. */
static bool is_specific(const struct pattern *pattern, const struct pattern *end)
{
    return pattern < end && pattern->kind != PATTERN_ANY_FRAMES &&
           pattern->text[strspn(pattern->text, "*?")] != '\0';
}

/* Valgrind starts threads by another call, has a name of its own for what comes before main, and
 * may walk on beyond the outermost frame. */
static bool is_valgrinds_start_up(const struct pattern *pattern, const location_array *locations,
                                  size_t index)
{
    static const char *const of_threads[] = {"clone", "__clone", "start_thread", NULL};
    static const char *const of_programs[] = {"main", "_start", "__libc_start_*", NULL};
    bool is_reached = index == locations->count && is_c_runtime(ARRAY_LAST(locations)->module);
    bool is_main_thread = false;
    for (size_t i = 0; i < locations->count; i++) {
        is_reached |= i < index && locations->items[i].role == CODE_START_UP;
        is_main_thread |= is_named_among(&locations->items[i], of_programs);
    }
    if (is_function_among(pattern, of_threads))
        return is_reached && !is_main_thread;
    return is_reached &&
           strcmp(pattern->text, pattern->kind == PATTERN_OBJECT ? "*" : "(below main)") == 0;
}

/* Valgrind wraps these two, and keeps a frame where the C library jumps and leaves none. */
static bool is_valgrinds_wrapper(const struct pattern *pattern, const struct pattern *end,
                                 const struct location *callee)
{
    static const char *const wrapped[] = {"setenv", "putenv", NULL};
    static const char *const callees[] = {"__add_to_environ", "setenv", "putenv", NULL};
    return is_function_among(pattern, wrapped) &&
           (is_named_among(callee, callees) ||
            (!callee->function && is_c_runtime(callee->module) && is_specific(pattern + 1, end)));
}

/* Whether the pattern is for a frame that Valgrind shows before our `index`-th, and we lack. */
static bool is_only_valgrinds(const struct pattern *pattern, const struct pattern *end,
                              const location_array *locations, size_t index)
{
    if (index == 0) /* one allocator that calls another, as its posix_memalign does memalign */
        return is_function_among(pattern, allocators) && is_specific(pattern + 1, end);
    const struct location *previous = &locations->items[index - 1];
    bool is_other_half = previous->is_rejoined && matches_location(pattern, previous);
    return is_other_half || is_valgrinds_wrapper(pattern, end, previous) ||
           is_valgrinds_start_up(pattern, locations, index);
}

/* The patterns must match the innermost locations; what lies beyond them does not matter. */
static bool matches_frames(const struct pattern *at, const struct pattern *end,
                           const location_array *locations, size_t index)
{
    const struct pattern *after_dots = NULL;
    for (size_t retry = index; at < end;) {
        if (at->kind == PATTERN_ANY_FRAMES) {
            after_dots = ++at;
            retry = index;
        } else if (index < locations->count && matches_location(at, &locations->items[index])) {
            at++;
            index++;
        } else if (at != after_dots && is_only_valgrinds(at, end, locations, index)) {
            at++;
        } else if (after_dots && retry < locations->count) {
            at = after_dots;
            index = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

static bool names_allocator(const struct pattern *pattern)
{
    if (pattern->kind == PATTERN_OBJECT)
        return strstr(pattern->text, "vgpreload") || strcmp(pattern->text, "*") == 0;
    for (size_t i = 0; pattern->kind == PATTERN_FUNCTION && allocators[i]; i++)
        if (matches_whole(pattern->text, allocators[i]))
            return true;
    return false;
}

static bool is_operator_new(const struct location *location)
{
    return (location->function && starts_with(location->function, "operator new")) ||
           matches_whole("_Zn?m*", location->symbol);
}

/* Valgrind's first frame is the allocator, and ours is its caller. Valgrind also replaces
 * operator new, where we see it call malloc, and new[] call new. */
static bool matches_valgrind_rule(const struct suppression *rule, const location_array *locations)
{
    const struct pattern *first = rule->patterns.items;
    const struct pattern *end = first + rule->patterns.count;
    if (first->kind == PATTERN_ANY_FRAMES)
        return matches_frames(first, end, locations, 0) ||
               (first + 1 < end && names_allocator(first + 1) &&
                matches_frames(first + 2, end, locations, 0));

    size_t caller = 0;
    while (caller < locations->count && is_operator_new(&locations->items[caller]))
        caller++;
    /* new[] may jump to new, and leave no frame of its own. */
    bool names_new = first->kind == PATTERN_FUNCTION &&
                     (starts_with(first->text, "_Zn") || matches_whole(first->text, "_Znwm"));
    if (caller > 0 && (names_new || (first->kind == PATTERN_OBJECT && names_allocator(first))))
        return matches_frames(first + 1, end, locations, caller);
    /* A pool or another resource's function is the first of our frames. */
    return matches_frames(first + names_allocator(first), end, locations, 0);
}

const struct suppression *suppressions_match(const struct suppressions *suppressions,
                                             const location_array *locations, enum fate fate)
{
    ARRAY_FOR_EACH(rule, &suppressions->rules) {
        if (rule->skips[fate])
            continue;
        const struct pattern *first = rule->patterns.items;
        if (first->kind == PATTERN_ANYWHERE ? matches_anywhere(first->text, locations)
                                            : matches_valgrind_rule(rule, locations))
            return rule;
    }
    return NULL;
}
