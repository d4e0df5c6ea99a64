#include "base/text.h"

#include "base/array.h"

#include <fnmatch.h>
#include <stdio.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return !control && !reorders && !surrogate && code <= 0x10ffff;
}

/* The length of the printable UTF-8 character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t smallest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*at < 0x80)
        return is_printable(*at);
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;

    size_t length = 2U + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t code = *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code >= smallest_code[length] && is_printable(code) ? length : 0;
}

char *text_printable(const char *text)
{
    ARRAY(char) result = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = printable_length(at);
        if (length > 0) {
            ARRAY_APPEND(&result, at, length);
            at += length;
        } else {
            char escape[5];
            snprintf(escape, sizeof escape, "\\x%02x", *at++);
            ARRAY_APPEND(&result, escape, 4);
        }
    }
    ARRAY_PUSH(&result, '\0');
    return result.items;
}

char *text_shell_quoted(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@";
    if (*text && text[strspn(text, plain)] == '\0')
        return must_strdup(text);

    ARRAY(char) result = {0};
    ARRAY_PUSH(&result, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            ARRAY_APPEND(&result, "'\\'", 3);
        ARRAY_PUSH(&result, *text);
    }
    ARRAY_APPEND(&result, "'", 2);
    return result.items;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Most patterns fail at their first character, for which fnmatch is a long way round. */
static bool may_match(const char *text, const char *pattern)
{
    return *pattern == *text || *pattern == '*' || *pattern == '?' || *pattern == '[' ||
           *pattern == '\\';
}

bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (may_match(text, *patterns) && fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}
