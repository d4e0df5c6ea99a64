/* Which module each process has at an address, as of the records seen so far. Nothing records an
 * unmapping, so a mapping lasts until another takes its place. */
#pragma once

#include "base/intern.h"

struct mapping {
    uint64_t start, end, file_offset;
    uint32_t module;
};

struct address_space {
    ARRAY(struct mapping) mappings; /* sorted and disjoint */
    uint32_t version;               /* equal versions, even of two processes, mean equal mappings */
};

/* All zeros is empty. */
struct address_spaces {
    struct number_set pids;
    ARRAY(struct address_space) spaces;
    uint32_t last_version;
};

void address_spaces_deinit(struct address_spaces *all);

/* Valid until the next call on `all`. */
struct address_space *address_space_of(struct address_spaces *all, int32_t pid);

void address_spaces_map(struct address_spaces *all, int32_t pid, struct mapping mapping);
void address_spaces_fork(struct address_spaces *all, int32_t parent, int32_t child);
void address_spaces_clear(struct address_spaces *all, int32_t pid);

const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
