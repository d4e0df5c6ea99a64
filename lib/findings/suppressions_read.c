/* The syntax of suppression files. One file may hold both kinds. */
#include "base/io/file.h"
#include "base/span.h"
#include "base/text.h"
#include "base/units.h"
#include "findings/suppressions.h"
#include "symbols/demangle.h"

#define MAX_FILE_SIZE (64 * MIB)

struct reader {
    struct span rest;
    size_t line;
    const char *path;
};

static struct span take_line(struct span *rest)
{
    const char *end = rest->at;
    while (end < rest->end && *end != '\n' && *end != '\r')
        end++;
    struct span line = {rest->at, end};
    rest->at = end;
    span_drop_prefix(rest, "\r");
    span_drop_prefix(rest, "\n");
    return line;
}

/* Skips blank lines and comments. */
static bool next_line(struct reader *reader, struct span *line)
{
    while (!span_is_empty(reader->rest)) {
        *line = take_line(&reader->rest);
        span_drop_prefix(line, "\xef\xbb\xbf");
        *line = span_trim(*line);
        reader->line++;
        if (!span_is_empty(*line) && *line->at != '#')
            return true;
    }
    return false;
}

static struct error *bad_line(struct span line, const char *expected)
{
    line.end = line.at + MIN(span_length(line), 80);
    return error_new("expected %s, not `%.*s`", expected, SPAN_ARGUMENTS(line));
}

static void suppression_deinit(struct suppression *rule)
{
    ARRAY_FOR_EACH(pattern, &rule->patterns) {
        free(pattern->text);
        free(pattern->demangled);
    }
    ARRAY_FREE(&rule->patterns);
    free(rule->name);
}

static struct error *read_sanitizer_rule(struct span line, struct suppression *rule, bool *is_leak)
{
    /* A project often keeps one file for all the sanitizers. Most kinds of UndefinedBehavior,
     * Realtime and Type have a hyphen. */
    static const char *const other_kinds[] = {"interceptor_*",
                                              "odr_violation",
                                              "alloc_dealloc_mismatch",
                                              "race",
                                              "race_top",
                                              "mutex",
                                              "thread",
                                              "signal",
                                              "deadlock",
                                              "called_from_lib",
                                              "?*-?*",
                                              "undefined",
                                              "null",
                                              "alignment",
                                              "vptr",
                                              "vptr_check",
                                              "bool",
                                              "enum",
                                              "bounds",
                                              "builtin",
                                              "function",
                                              "return",
                                              "shift",
                                              "unreachable",
                                              "cfi",
                                              "type",
                                              NULL};
    struct span pattern = line;
    AUTO_FREE char *kind = span_copy(span_take_until(&pattern, ':'));
    pattern = span_trim(pattern);
    *is_leak = strcmp(kind, "leak") == 0;
    bool is_other = !strpbrk(kind, " \t") && matches_any(kind, other_kinds);
    if (span_is_empty(pattern) || !(*is_leak || is_other))
        return bad_line(line, "`leak:PATTERN` or the `{` of a Valgrind suppression");
    rule->name = span_copy(line);
    ARRAY_PUSH(&rule->patterns, (struct pattern){PATTERN_ANYWHERE, .text = span_copy(pattern)});
    return NULL;
}

static struct pattern function_pattern(struct span text)
{
    /* Our names have no symbol version, as in "pthread_create@@GLIBC_2.34". After a wildcard the
     * version is what narrows the rule, so there it stays. */
    struct pattern pattern = {PATTERN_FUNCTION, .text = span_copy(text)};
    char *special = strpbrk(pattern.text, "*?@");
    if (special && *special == '@')
        *special = '\0';
    if (is_mangled(pattern.text))
        pattern.demangled = readable_name(pattern.text);
    return pattern;
}

static struct pattern source_pattern(struct span text)
{
    const char *colon = memrchr(text.at, ':', span_length(text));
    uint64_t line = 0;
    struct span digits = {colon ? colon + 1 : text.end, text.end};
    if (colon && span_take_decimal(&digits, &line) && span_is_empty(digits))
        return (struct pattern){PATTERN_SOURCE, span_copy((struct span){text.at, colon}), line,
                                NULL};
    return (struct pattern){PATTERN_SOURCE, .text = span_copy(text)};
}

/* False if the line is no frame. */
static bool read_frame(struct span line, struct suppression *rule)
{
    if (span_equals(line, "..."))
        ARRAY_PUSH(&rule->patterns, (struct pattern){.kind = PATTERN_ANY_FRAMES});
    else if (span_drop_prefix(&line, "fun:"))
        ARRAY_PUSH(&rule->patterns, function_pattern(span_trim(line)));
    else if (span_drop_prefix(&line, "obj:"))
        ARRAY_PUSH(&rule->patterns,
                   (struct pattern){PATTERN_OBJECT, .text = span_copy(span_trim(line))});
    else if (span_drop_prefix(&line, "src:"))
        ARRAY_PUSH(&rule->patterns, source_pattern(span_trim(line)));
    else
        return false;
    return true;
}

/* A scan does not tell a lost structure's root from the rest, and follows pointers into the middle
 * of a block, which Valgrind calls possibly lost. */
static struct error *read_leak_kinds(struct span list, struct suppression *rule)
{
    bool *skips = rule->skips;
    skips[FATE_LOST] = skips[FATE_REACHABLE] = true;
    while (!span_is_empty(list)) {
        struct span kind = span_trim(span_take_until(&list, ','));
        bool is_all = span_equals(kind, "all");
        bool is_lost = span_equals(kind, "definite") || span_equals(kind, "indirect");
        bool is_reachable = span_equals(kind, "reachable") || span_equals(kind, "possible");
        if (!is_all && !is_lost && !is_reachable && !span_equals(kind, "none"))
            return bad_line(kind, "definite, indirect, possible, reachable, all or none");
        skips[FATE_LOST] &= !is_all && !is_lost;
        skips[FATE_REACHABLE] &= !is_all && !is_reachable;
    }
    skips[FATE_UNKNOWN] = skips[FATE_LOST] && skips[FATE_REACHABLE];
    return NULL;
}

static struct error *unclosed(const struct suppression *rule)
{
    return error_new("the file ends inside the suppression that begins at line %zu", rule->line);
}

static struct error *read_valgrind_rule(struct reader *reader, struct suppression *rule,
                                        bool *is_leak)
{
    struct span line;
    if (!next_line(reader, &line))
        return unclosed(rule);
    if (span_equals(line, "}"))
        return bad_line(line, "the suppression's name");
    rule->name = span_copy(line);

    if (!next_line(reader, &line))
        return unclosed(rule);
    struct span kind = line;
    struct span tools = span_take_until(&kind, ':');
    if (span_is_empty(kind) || span_equals(tools, "fun") || span_equals(tools, "obj"))
        return bad_line(line, "a tool and a kind, such as `Memcheck:Leak`");
    *is_leak = span_equals(span_trim(kind), "Leak");

    /* Other kinds have a line of their own here, such as the name of a system call. */
    for (bool is_first = true; next_line(reader, &line); is_first = false) {
        if (span_equals(line, "}"))
            return rule->patterns.count > 0 ? NULL : bad_line(line, "at least one frame");
        if (is_first && *is_leak && span_drop_prefix(&line, "match-leak-kinds:"))
            TRY(read_leak_kinds(line, rule));
        else if (!read_frame(line, rule) && (!is_first || *is_leak))
            return bad_line(line, "`fun:`, `obj:`, `src:`, `...` or `}`");
    }
    return unclosed(rule);
}

static struct error *read_rules(struct reader *reader, struct suppressions *suppressions)
{
    for (struct span line; next_line(reader, &line);) {
        struct suppression rule = {.path = reader->path, .line = reader->line};
        bool is_leak = false;
        struct error *error = span_equals(line, "{") ? read_valgrind_rule(reader, &rule, &is_leak)
                                                     : read_sanitizer_rule(line, &rule, &is_leak);
        if (is_leak && !error)
            ARRAY_PUSH(&suppressions->rules, rule);
        else
            suppression_deinit(&rule);
        TRY(error);
    }
    return NULL;
}

struct error *suppressions_read(struct suppressions *suppressions, const char *path)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    TRY(read_file(path, MAX_FILE_SIZE, &text, &size));
    if (memchr(text, '\0', size))
        return error_new("%s: it is binary or UTF-16; save it as UTF-8", path);
    struct reader reader = {.rest = {text, text + size}, .path = path};
    struct error *error = read_rules(&reader, suppressions);
    return error_wrap(error, "%s: line %zu", path, reader.line);
}

void suppressions_deinit(struct suppressions *suppressions)
{
    ARRAY_FREE_EACH(rule, &suppressions->rules, suppression_deinit(rule));
}
