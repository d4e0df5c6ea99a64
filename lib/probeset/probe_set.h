/* A probe set says which functions acquire and release one resource, and where their arguments
 * are. The built-in sets and a user's file have the same JSON form: see docs/probe-sets.md. */
#pragma once

#include "probeset/meaning.h"

struct probe_function {
    char *name;
    ARRAY(char *) symbols; /* what to look for; just the name unless the set says more */
    enum role role;
    /* Argument positions, from 1; 0 where the function has none. */
    unsigned arguments[OPERAND_RESULT];
    unsigned out;       /* the pointer that a ROLE_STORE or ROLE_PIPE function stores through */
    int32_t choices[2]; /* the values of the selector for which a call counts; they may be equal */
    uint64_t fixed_size;
    bool has_int_sizes;
    bool is_optional;
    bool throws; /* an exception may leave it, so it must not get a return probe */
};

struct probe_set {
    char resource[RESOURCE_NAME_MAX + 1];
    char *module; /* a pattern for the file that defines the functions, or NULL */
    bool has_int_handles;
    int64_t failure;
    bool is_built_in;
    ARRAY(struct probe_function) functions;
};

/* All of these leave a set that needs probe_set_deinit, whatever the outcome. */
struct error *probe_set_parse(struct probe_set *set, const char *text, size_t size) MUST_CHECK;
/* A built-in set's name, or else a file's path. */
struct error *probe_set_load(struct probe_set *set, const char *name) MUST_CHECK;
/* "ACQUIRE:RELEASE": the first returns a handle that the second takes. */
struct error *probe_set_from_pair(struct probe_set *set, const char *pair) MUST_CHECK;
void probe_set_from_mark(struct probe_set *set, const char *function);
void probe_set_deinit(struct probe_set *set);
