#include "probeset/probe_set.h"

#include "base/span.h"

void probe_set_deinit(struct probe_set *set)
{
    ARRAY_FOR_EACH(function, &set->functions) {
        ARRAY_FREE_EACH(symbol, &function->symbols, free(*symbol));
        free(function->name);
    }
    ARRAY_FREE(&set->functions);
    free(set->module);
}

static struct probe_function *add_function(struct probe_set *set, struct span name, enum role role)
{
    struct probe_function *function = ARRAY_AT_GROWING(&set->functions, set->functions.count);
    function->name = span_copy(name);
    function->role = role;
    ARRAY_PUSH(&function->symbols, must_strdup(function->name));
    return function;
}

/* The colon that is not part of a C++ "::". */
static const char *find_separator(const char *pair)
{
    const char *separator = NULL;
    for (const char *at = pair; (at = strchr(at, ':')); at += strspn(at, ":")) {
        if (strspn(at, ":") == 2)
            continue;
        if (separator)
            return NULL;
        separator = at;
    }
    return separator;
}

struct error *probe_set_from_pair(struct probe_set *set, const char *pair)
{
    *set = (struct probe_set){0};
    const char *separator = find_separator(pair);
    if (!separator || separator == pair || separator[1] == '\0')
        return error_new("--pair needs two functions, as in fopen:fclose, not `%s`", pair);

    make_identifier(add_function(set, (struct span){pair, separator}, ROLE_ACQUIRE)->name,
                    set->resource, sizeof set->resource);
    add_function(set, span_of(separator + 1), ROLE_RELEASE)->arguments[OPERAND_HANDLE] = 1;
    if (set->resource[0] == '\0' || strcmp(set->resource, HEAP_RESOURCE) == 0)
        memcpy(set->resource, "handles", sizeof "handles");
    /* A file descriptor is an int, and 0 is a valid one. */
    set->has_int_handles = strcmp(separator + 1, "close") == 0;
    set->failure = set->has_int_handles ? -1 : 0;
    return NULL;
}

void probe_set_from_mark(struct probe_set *set, const char *function)
{
    *set = (struct probe_set){.resource = OWN_RESOURCE};
    add_function(set, span_of(function), ROLE_MARK);
}
