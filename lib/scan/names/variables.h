/* Names the variable at an address, by its symbol or by DWARF. */
#pragma once

#include "scan/names/locals.h"

/* Addresses are the file's own, offsets in its thread-local storage, or a local's in the process.
 */
struct variable {
    uint64_t start, size;
    char *name;          /* "audit_log", or for a member of a large struct, "server.clients" */
    char *detail;        /* its type and where it is declared, or NULL */
    struct shape *shape; /* or NULL */
};

/* False if nothing there has a name. The caller frees both strings. */
bool find_variable(struct mapped_file *file, uint64_t address, bool is_thread_local,
                   struct variable *variable);
/* Likewise among a thread's locals. */
bool find_local_variable(const local_array *locals, uint64_t address, struct variable *variable);
