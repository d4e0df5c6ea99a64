#include "scan/names/dwarf/spelling.h"

#include "base/array.h"
#include "base/text.h"

enum {
    MAX_NAME_LENGTH = 200
};

static const char *argument_end(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        if (depth == 0 && strchr(",>)", *at))
            break;
        depth += *at == '<' || *at == '(';
        depth -= *at == '>' || *at == ')';
    }
    return at;
}

struct span first_template_argument(const char *name, const char *prefix)
{
    if (!starts_with(name, prefix))
        return (struct span){name, name};
    const char *start = name + strlen(prefix);
    return span_trim((struct span){start, argument_end(start)});
}

static bool is_default_argument(const char *at)
{
    static const char *const defaults[] = {
        ", std::allocator<", ", std::char_traits<",    ", std::less<",  ", std::hash<",
        ", std::equal_to<",  ", std::default_delete<", ", (__gnu_cxx::"};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (starts_with(at, defaults[i]))
            return true;
    return false;
}

/* In place: no replacement is longer than what it replaces. */
static void replace_all(char *name, const char *old, const char *replacement)
{
    char *out = name;
    for (const char *at = name; *at;) {
        if (*at == *old && starts_with(at, old)) {
            out = mempcpy(out, replacement, strlen(replacement));
            at += strlen(old);
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

static void drop_default_arguments(char *name)
{
    char *out = name;
    for (const char *at = name; *at;) {
        if (*at == ',' && is_default_argument(at))
            at = argument_end(at + 1);
        else
            *out++ = *at++;
    }
    *out = '\0';
}

char *short_type_name(const char *name)
{
    char *result = must_strdup(name);
    replace_all(result, "::__cxx11::", "::");
    replace_all(result, "std::__1::", "std::");
    replace_all(result, "(anonymous namespace)::", "");
    drop_default_arguments(result);
    replace_all(result, " >", ">");
    replace_all(result, "std::basic_string<char>", "std::string");
    replace_all(result, "long int", "long");
    if (strlen(result) > MAX_NAME_LENGTH)
        memcpy(result + MAX_NAME_LENGTH - 3, "...", sizeof "...");
    return result;
}
