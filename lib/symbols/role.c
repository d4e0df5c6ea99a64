#include "symbols/role.h"

#include "base/text.h"
#include "elf/engine.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_WORDS = 6,
    WORD_SIZE = 24
};

/* A C name in lower case, split at underscores, capitals and digits: "PyMem_RawMalloc" is py, mem,
 * raw, malloc. */
struct words {
    char list[MAX_WORDS][WORD_SIZE];
    size_t count;
};

/* False for a name too long to be a wrapper's. */
static bool split_words(const char *name, struct words *words)
{
    *words = (struct words){0};
    size_t length = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at && !strchr(".@(<", *at); at++) {
        if (!isalpha(*at) || (length > 0 && isupper(*at) && islower(at[-1])))
            length = 0;
        if (!isalpha(*at))
            continue;
        if (length == WORD_SIZE - 1 || (length == 0 && words->count++ == MAX_WORDS))
            return false;
        words->list[words->count - 1][length++] = (char)tolower(*at);
    }
    return true;
}

/* Allocation verbs, with the letter or two that projects put before them. */
static enum code_role role_of_verb(const char *word, const char *before)
{
    static const char *const allocators[] = {
        "*malloc",        "*mallocz", "*calloc",       "*zalloc",   "[pvx]alloc",
        "[px][npv]alloc", "repalloc", "ckalloc",       "memalloc",  "realloc",
        "*[!p]realloc",   "reallocf", "*reallocarray", "*memalign", NULL};
    static const char *const copiers[] = {"*strdup",   "*strndup",  "*wcsdup", "*memdup",
                                          "*asprintf", "strconcat", "strdupv", NULL};
    /* "alloc" alone is as often a constructor, like av_frame_alloc, which is worth naming. */
    static const char *const kinds_of_alloc[] = {
        "",    "?",    "mem", "memory", "aligned", "safe",    "checked", "slice",
        "raw", "heap", "ngx", "tcl",    "rust",    "default", "context", NULL};
    if (matches_any(word, copiers))
        return CODE_COPIER;
    bool is_alloc = strcmp(word, "alloc") == 0 && matches_any(before, kinds_of_alloc);
    return is_alloc || matches_any(word, allocators) ? CODE_ALLOCATOR : CODE_OWN;
}

/* A wrapper's name is a short prefix, an allocation verb and perhaps a variant: g_try_malloc0_n. */
static enum code_role role_of_c_name(const char *name)
{
    enum {
        MAX_PREFIX_WORDS = 3
    };
    static const char *const variants[] = {
        "?",       "impl",    "internal",  "chk",     "usable", "zero",  "zeroed",
        "array",   "aligned", "unguarded", "checked", "or",     "die",   "safe",
        "*printf", "raw",     "body",      "wrapper", "nofail", "noerr", NULL};
    static const char *const not_prefixes[] = {"leak*", "test*", "with", "via",  "by",
                                               "using", "after", "and",  "then", NULL};
    struct words words;
    if (!split_words(name, &words) || words.count == 0)
        return CODE_OWN;
    size_t verb = words.count - 1;
    while (verb > 0 && matches_any(words.list[verb], variants) &&
           role_of_verb(words.list[verb], "") == CODE_OWN)
        verb--;
    for (size_t i = 0; i < verb; i++)
        if (i == MAX_PREFIX_WORDS || matches_any(words.list[i], not_prefixes))
            return CODE_OWN;
    return role_of_verb(words.list[verb], verb > 0 ? words.list[verb - 1] : "");
}

static enum code_role role_of_name(const char *function)
{
    static const char *const start_up[] = {"_start",
                                           "_start_c",
                                           "_dl_start*",
                                           "_dlstart*",
                                           "__libc_start_*",
                                           "start_thread",
                                           "clone3",
                                           "__clone",
                                           "__clone3",
                                           "__GI___clone*",
                                           "__start_context",
                                           "libc_start_main_stage2",
                                           "*::__rust_begin_short_backtrace*",
                                           NULL};
    static const char *const allocators[] = {"operator new*",
                                             "*::operator new*",
                                             "*[Aa]llocator::[Aa]llocate",
                                             "*[Aa]llocator<*>::[Aa]llocate",
                                             "*::[Mm]alloc",
                                             "*::safe_*alloc",
                                             "QArrayData::*allocate",
                                             "*::[Rr]ealloc",
                                             "*::[Cc]alloc",
                                             "__r[dg]_*",
                                             "__rdl_*",
                                             "__rustc::*alloc*",
                                             NULL};
    static const char *const copiers[] = {"std::basic_string<*", "std::__cxx11::basic_string<*",
                                          "std::__1::basic_string<*", "std::string::*", NULL};
    /* For static programs, and for text that names no module. */
    static const char *const inside_glibc[] = {"__GI_*", "_IO_*", "__libc_*", NULL};
    /* The program's own lambdas are inlined into these. */
    static const char *const invokers[] = {"*::_M_invoke", "*::_M_run", NULL};
    static const char *const libraries[] = {"std::*",
                                            "__gnu_cxx::*",
                                            "alloc::*",
                                            "<alloc::*",
                                            "<* as alloc::*",
                                            "<std::*",
                                            "hashbrown::*",
                                            "<hashbrown::*",
                                            "core::ops::function::*",
                                            NULL};

    if (matches_any(function, start_up))
        return CODE_START_UP;
    if (matches_any(function, allocators))
        return CODE_ALLOCATOR;
    if (!strstr(function, "::")) {
        enum code_role role = role_of_c_name(function);
        return role == CODE_OWN && matches_any(function, inside_glibc) ? CODE_LIBRARY : role;
    }
    if (matches_any(function, invokers))
        return CODE_OWN;
    if (matches_any(function, copiers))
        return CODE_COPIER;
    return matches_any(function, libraries) ? CODE_LIBRARY : CODE_OWN;
}

bool is_named_like_a_loop(const char *function)
{
    static const char *const anywhere[] = {"*loop",  "dispatch*", "poll",    "epoll",   "main",
                                           "events", "timers",    "reactor", "forever", NULL};
    static const char *const alone[] = {"run", "serve", "work", "worker", "tick", "iterate", NULL};
    static const char *const fillers[] = {"?", "do", "once", "one", "thread", "impl", NULL};
    const char *name = function;
    for (const char *scope; (scope = strstr(name, "::"));)
        name = scope + 2;
    struct words words;
    if (!split_words(name, &words))
        return false;
    size_t telling = 0;
    size_t others = 0;
    for (size_t i = 0; i < words.count; i++) {
        if (matches_any(words.list[i], anywhere))
            return true;
        telling += matches_any(words.list[i], alone);
        others += !matches_any(words.list[i], fillers);
    }
    return telling > 0 && telling == others;
}

bool is_installed_python(const char *file)
{
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/");
}

enum code_role role_of_python(const char *file)
{
    static const char *const standard[] = {"<frozen *>", "*/lib/python3.*/*", "*/lib64/python3.*/*",
                                           NULL};
    return matches_any(file, standard) && !is_installed_python(file) ? CODE_LIBRARY : CODE_OWN;
}

bool is_c_runtime(const char *module)
{
    static const char *const names[] = {"libc.so*",  "libc-[0-9]*.so", "libpthread[.-]*",
                                        "ld-linux*", "ld-[0-9]*.so",   "ld-musl-*",
                                        NULL};
    return module && matches_any(path_basename(module), names);
}

enum code_role code_role_of(const char *function, const char *file, const char *module)
{
    static const char *const files[] = {"*/include/c++/*", "/rustc/*/library/*",
                                        "*/rustc-*/library/*", "*/hashbrown*/src/*", NULL};
    static const char *const modules[] = {"libstdc++.so*", "libc++.so*", "libc++abi.so*",
                                          "libstd-*.so", NULL};
    enum code_role role = function ? role_of_name(function) : CODE_OWN;
    if (role != CODE_OWN)
        return role;
    if (is_c_runtime(module))
        return function && strcmp(function, "clone") == 0 ? CODE_START_UP : CODE_LIBRARY;
    return (file && matches_any(file, files)) ||
                   (module && (matches_any(path_basename(module), modules) ||
                               engine_of_file(module, NULL) == ENGINE_CPYTHON))
               ? CODE_LIBRARY
               : CODE_OWN;
}
