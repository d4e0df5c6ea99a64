/* Tells the program's own code from the code that only allocates for it, or only starts it. A trace
 * does not say, so this goes by names. */
#pragma once

#include <stdbool.h>

enum code_role {
    CODE_OWN,
    CODE_ALLOCATOR, /* passes a block on: xmalloc, g_malloc, operator new */
    CODE_COPIER,    /* likewise, but the block holds text or copied bytes: strdup, asprintf */
    CODE_LIBRARY,   /* the rest of the C, C++ and Rust standard libraries */
    CODE_START_UP,  /* what calls main or a thread's function */
};

/* Any of the three may be NULL. `function` is demangled. */
enum code_role code_role_of(const char *function, const char *file, const char *module);

/* Of Python's code in that file. The standard library's is CODE_LIBRARY. */
enum code_role role_of_python(const char *file);
/* Whether that file is of a package that was installed, and so less likely the user's own. */
bool is_installed_python(const char *file);

/* Such as "event_base_loop" or "Server::run": a function that runs one task after another. */
bool is_named_like_a_loop(const char *function);

/* The C library or its dynamic linker. */
bool is_c_runtime(const char *module);
