/* Reads a probe set from JSON. A key that is misspelt or out of place is an error, never ignored:
 * it would give wrong numbers later. */
#include "arch/arch.h"
#include "base/embedded.h"
#include "base/io/file.h"
#include "base/span.h"
#include "base/text.h"
#include "base/units.h"
#include "probeset/probe_set.h"

#include <errno.h>
#include <jansson.h>

extern const struct embedded_file built_in_probe_sets[];

enum {
    FORMAT_VERSION = 1
};

enum key {
    HANDLE = 1 << OPERAND_HANDLE,
    SIZE = 1 << OPERAND_SIZE,
    COUNT = 1 << OPERAND_ELEMENTS,
    OLD_SIZE = 1 << OPERAND_OLD_SIZE,
    FLAGS = 1 << OPERAND_FLAGS,
    LAST = 1 << OPERAND_LAST,
    OUT = LAST << 1
};

/* In the order of the bits above. */
static const char *const position_keys[] = {"handle", "size", "count", "old_size",
                                            "flags",  "last", "out"};

static const struct {
    unsigned required, allowed;
} keys_of_role[ROLE_COUNT] = {
    [ROLE_ACQUIRE] = {0, SIZE | COUNT},
    [ROLE_STORE] = {OUT, SIZE | COUNT},
    [ROLE_RESIZE] = {HANDLE | SIZE, COUNT},
    [ROLE_RELEASE] = {HANDLE, 0},
    [ROLE_MAP] = {SIZE, 0},
    [ROLE_UNMAP] = {HANDLE | SIZE, 0},
    [ROLE_REMAP] = {HANDLE | OLD_SIZE | SIZE, FLAGS},
    [ROLE_DUP] = {HANDLE, 0},
    [ROLE_PIPE] = {OUT, 0},
    [ROLE_CLOSE] = {HANDLE, 0},
    [ROLE_CLOSE_RANGE] = {HANDLE | LAST, FLAGS},
};

static struct error *check_keys(json_t *object, const char *const *known)
{
    if (!json_is_object(object))
        return error_new("an object is needed here");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!matches_any(json_object_iter_key(at), known))
            return error_new("unknown key \"%s\"", json_object_iter_key(at));
    return NULL;
}

/* The read_ functions leave the result alone if the key is absent. */
static struct error *read_text(const json_t *object, const char *key, const char **text)
{
    const json_t *value = json_object_get(object, key);
    if (value && json_string_length(value) == 0)
        return error_new("\"%s\" must be a string that is not empty", key);
    if (value)
        *text = json_string_value(value);
    return NULL;
}

static struct error *read_flag(const json_t *object, const char *key, bool *flag)
{
    const json_t *value = json_object_get(object, key);
    if (value && !json_is_boolean(value))
        return error_new("\"%s\" must be true or false", key);
    *flag = json_is_true(value);
    return NULL;
}

static struct error *read_is_int(const json_t *object, const char *key, const char *wide_type,
                                 bool *is_int)
{
    const char *type = wide_type;
    TRY(read_text(object, key, &type));
    *is_int = strcmp(type, "int") == 0;
    return *is_int || strcmp(type, wide_type) == 0
               ? NULL
               : error_new("\"%s\" must be \"%s\" or \"int\"", key, wide_type);
}

static struct error *read_role(const json_t *object, enum role *role)
{
    const char *name = "";
    TRY(read_text(object, "role", &name));
    for (*role = ROLE_ACQUIRE; *role <= ROLE_UNSEEN; ++*role)
        if (strcmp(name, role_name(*role)) == 0)
            return NULL;
    return error_new("\"role\" must be acquire, store, resize, release, map, unmap, remap, dup, "
                     "pipe, close, close_range or unseen");
}

/* `taken` has a bit for each position that is in use. */
static struct error *read_position(const json_t *object, const char *key, unsigned *taken,
                                   unsigned *position)
{
    json_int_t number = json_integer_value(json_object_get(object, key));
    if (number < 1 || number > arch_host()->argument_count || *taken >> number & 1)
        return error_new(
            "\"%s\" must be an argument's position, from 1 to %u, that no other key has", key,
            arch_host()->argument_count);
    *taken |= 1U << number;
    *position = (unsigned)number;
    return NULL;
}

static struct error *read_condition(json_t *when, unsigned *taken, struct probe_function *function)
{
    TRY(check_keys(when, (const char *[]){"argument", "in", NULL}));
    TRY(read_position(when, "argument", taken, &function->arguments[OPERAND_SELECTOR]));
    const json_t *list = json_object_get(when, "in");
    if (json_is_object(list) && !(list = json_object_get(list, arch_host()->uname)))
        return error_new("\"in\" has no list for this processor, \"%s\"", arch_host()->uname);
    size_t count = json_array_size(list);
    for (size_t i = 0; i < COUNT_OF(function->choices); i++) {
        const json_t *value = json_array_get(list, i < count ? i : 0);
        json_int_t number = json_integer_value(value);
        if (count > COUNT_OF(function->choices) || !json_is_integer(value) || number < 0 ||
            number > INT32_MAX)
            return error_new("\"in\" must list one or two whole numbers, from 0 to %d", INT32_MAX);
        function->choices[i] = (int32_t)number;
    }
    return NULL;
}

static struct error *read_positions(json_t *object, struct probe_function *function)
{
    unsigned required = keys_of_role[function->role].required;
    unsigned taken = 0;
    for (unsigned i = 0; i < COUNT_OF(position_keys); i++) {
        const json_t *value = json_object_get(object, position_keys[i]);
        if (!value && required >> i & 1)
            return error_new("the role %s needs \"%s\"", role_name(function->role),
                             position_keys[i]);
        if (!value)
            continue;
        if (!((required | keys_of_role[function->role].allowed) >> i & 1))
            return error_new("the role %s takes no \"%s\"", role_name(function->role),
                             position_keys[i]);
        TRY(read_position(object, position_keys[i], &taken,
                          1U << i == OUT ? &function->out : &function->arguments[i]));
    }
    json_t *when = json_object_get(object, "when");
    return when ? error_wrap(read_condition(when, &taken, function), "\"when\"") : NULL;
}

static struct error *read_fixed_size(const json_t *object, struct probe_function *function)
{
    const json_t *value = json_object_get(object, "fixed_size");
    bool may_have_one = (function->role == ROLE_ACQUIRE || function->role == ROLE_STORE) &&
                        !function->arguments[OPERAND_SIZE];
    if (value && (!may_have_one || json_integer_value(value) <= 0))
        return error_new(
            "\"fixed_size\" must be a positive number, in an acquiring function without \"size\"");
    function->fixed_size = (uint64_t)json_integer_value(value);
    if (function->arguments[OPERAND_ELEMENTS] && !function->arguments[OPERAND_SIZE] && !value)
        return error_new("\"count\" needs \"size\" or \"fixed_size\" to multiply");
    return NULL;
}

static struct error *read_symbols(const json_t *object, struct probe_function *function)
{
    const json_t *list = json_object_get(object, "symbols");
    if (!list)
        ARRAY_PUSH(&function->symbols, must_strdup(function->name));
    for (size_t i = 0; i < json_array_size(list) && json_string_length(json_array_get(list, i)) > 0;
         i++)
        ARRAY_PUSH(&function->symbols, must_strdup(json_string_value(json_array_get(list, i))));
    if (list && (function->symbols.count == 0 || function->symbols.count < json_array_size(list)))
        return error_new("\"symbols\" must be a list of names");
    return NULL;
}

static struct error *read_function(json_t *object, struct probe_function *function)
{
    static const char *const keys[] = {"name",      "symbols",  "role",   "handle", "size",
                                       "count",     "old_size", "flags",  "out",    "fixed_size",
                                       "size_type", "optional", "throws", "last",   "when",
                                       "comment",   NULL};
    const char *name = NULL;
    TRY(check_keys(object, keys));
    TRY(read_text(object, "name", &name));
    if (!name)
        return error_new("\"name\" is missing");
    function->name = must_strdup(name);
    TRY(read_symbols(object, function));
    TRY(read_role(object, &function->role));
    TRY(read_positions(object, function));
    TRY(read_fixed_size(object, function));
    TRY(read_is_int(object, "size_type", "size_t", &function->has_int_sizes));
    TRY(read_flag(object, "optional", &function->is_optional));
    return read_flag(object, "throws", &function->throws);
}

static bool deals_in_ranges(const struct probe_function *function)
{
    return function->role == ROLE_MAP || function->role == ROLE_UNMAP ||
           function->role == ROLE_REMAP;
}

static bool has_size(const struct probe_function *function)
{
    return function->arguments[OPERAND_SIZE] || function->fixed_size;
}

static struct error *check_against_earlier(const struct probe_set *set,
                                           const struct probe_function *function)
{
    if (role_is_for_descriptors(function->role) && (!set->has_int_handles || set->failure != -1))
        return error_new("the role %s needs a set with \"handle_type\": \"int\" and "
                         "\"failure\": -1",
                         role_name(function->role));
    for (const struct probe_function *other = set->functions.items; other < function; other++) {
        if (strcmp(other->name, function->name) == 0)
            return error_new("\"%s\" is listed twice", function->name);
        if (deals_in_ranges(other) != deals_in_ranges(function))
            return error_new("one set cannot mix address ranges (map, unmap, remap) with blocks");
        if (role_acquires(other->role) && role_acquires(function->role) &&
            has_size(other) != has_size(function))
            return error_new(
                "either all acquiring functions have a size or none has; compare \"%s\"",
                other->name);
    }
    return NULL;
}

/* jansson keeps no positions, so find the line of the n-th value at the depth of a function. */
static unsigned line_of_function(struct span text, size_t index)
{
    unsigned line = 1;
    unsigned depth = 0;
    bool in_string = false;
    for (const char *at = text.at; at < text.end; at++) {
        line += *at == '\n';
        if (*at == '"' || in_string) {
            in_string ^= *at == '"';
            at += *at == '\\';
        } else if (*at == '{' || *at == '[') {
            if (depth++ == 2 && index-- == 0)
                break;
        } else {
            depth -= *at == '}' || *at == ']';
        }
    }
    return line;
}

static struct error *read_functions(struct probe_set *set, const json_t *list, struct span text)
{
    bool acquires = false;
    bool releases = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct probe_function *function = ARRAY_AT_GROWING(&set->functions, i);
        if (!json_is_object(json_array_get(list, i)))
            return error_new("function %zu is not an object", i + 1);
        struct error *error = read_function(json_array_get(list, i), function)
                                  ?: check_against_earlier(set, function);
        if (error)
            return error_wrap(error, "line %u, function %zu", line_of_function(text, i), i + 1);
        acquires |= role_acquires(function->role);
        releases |= role_only_releases(function->role);
    }
    if (!acquires || !releases)
        return error_new(
            "\"functions\" must be a list with a function that acquires and one that releases");
    return NULL;
}

static struct error *read_resource(struct probe_set *set, const json_t *root)
{
    const char *resource = "";
    TRY(read_text(root, "resource", &resource));
    make_identifier(resource, set->resource, sizeof set->resource);
    if (!*resource || strcmp(resource, set->resource) != 0)
        return error_new(
            "\"resource\" must be a name of up to %d letters, digits and single underscores",
            RESOURCE_NAME_MAX);
    return NULL;
}

static struct error *read_set(struct probe_set *set, json_t *root, struct span text)
{
    static const char *const keys[] = {"version", "resource",  "module",  "handle_type",
                                       "failure", "functions", "comment", NULL};
    const json_t *version = json_object_get(root, "version");
    if (json_integer_value(version) > FORMAT_VERSION)
        return error_new("\"version\" must be %d; is the file for a newer perf-leak?",
                         FORMAT_VERSION);
    TRY(check_keys(root, keys));
    if (version && json_integer_value(version) != FORMAT_VERSION)
        return error_new("\"version\" must be the whole number %d%s", FORMAT_VERSION,
                         json_is_string(version) ? ", without quotes" : "");
    const json_t *failure = json_object_get(root, "failure");
    if (failure && !json_is_integer(failure))
        return error_new("\"failure\" must be a whole number");
    set->failure = json_integer_value(failure);

    const char *module = NULL;
    TRY(read_text(root, "module", &module));
    set->module = module ? must_strdup(module) : NULL;
    TRY(read_resource(set, root));
    TRY(read_is_int(root, "handle_type", "pointer", &set->has_int_handles));
    return read_functions(set, json_object_get(root, "functions"), text);
}

struct error *probe_set_parse(struct probe_set *set, const char *text, size_t size)
{
    *set = (struct probe_set){0};
    struct span rest = {text, text + size};
    span_drop_prefix(&rest, "\xef\xbb\xbf");
    if (memchr(text, '\0', MIN(size, 4)))
        return error_new("it looks like UTF-16; save it as UTF-8");

    json_error_t syntax;
    json_auto_t *root = json_loadb(rest.at, span_length(rest), JSON_REJECT_DUPLICATES, &syntax);
    if (!root)
        return error_new("line %d, column %d: %s", syntax.line, syntax.column, syntax.text);
    return read_set(set, root, rest);
}

static struct error *load_file(struct probe_set *set, const char *path)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct error *error = read_file(path, MIB, &text, &size);
    if (error && error->code == ENOENT) {
        error_free(error);
        return error_new("`%s` is neither a file nor a built-in probe set (heap, mmap, fd)", path);
    }
    return error ?: error_wrap(probe_set_parse(set, text, size), "%s", path);
}

struct error *probe_set_load(struct probe_set *set, const char *name)
{
    *set = (struct probe_set){0};
    AUTO_FREE char *file_name = must_format("%s.json", name);
    const char *text = embedded_text(built_in_probe_sets, span_of(file_name));
    struct error *error = text ? probe_set_parse(set, text, strlen(text)) : load_file(set, name);
    set->is_built_in = text != NULL;
    return error;
}
