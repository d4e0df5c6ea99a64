/* Finds CPython among a process's variables by its own data, so it needs no symbols, and may be in
 * a program of any name. */
#pragma once

#include "process/image/ranges.h"
#include "python/values.h"

enum {
    MOST_INTERPRETERS = 2 /* the main one and the latest, which is mostly the same */
};

struct python_sighting {
    unsigned minor;      /* 0 if it is unknown */
    bool is_other_build; /* its objects are not as that version's layout says */
    uint64_t type_of_types;
    uint64_t interpreters[MOST_INTERPRETERS]; /* or 0 */
};

/* Returns whether there is any CPython. It sets the memory's layout, if that is known. */
bool find_python(struct python_memory *memory, const range_array *variables,
                 struct python_sighting *sighting);
/* For one whose layout is unknown: "CPython 3.8 is not among the known versions". */
char *describe_unknown_python(const struct python_sighting *sighting) NEVER_NULL;

/* Where it has the address of its first thread; 0 if it is no interpreter. */
uint64_t python_thread_list(const struct python_memory *memory, uint64_t interpreter);
/* The innermost one, or 0. */
uint64_t python_thread_frame(const struct python_memory *memory, uint64_t thread);
/* True unless it is sure that the collector is off. */
bool python_collects(const struct python_memory *memory, uint64_t interpreter);
