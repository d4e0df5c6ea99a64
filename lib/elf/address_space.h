/* Which module each process has at an address, as of the records seen so far. Nothing records an
 * unmapping, so a mapping lasts until another takes its place, or its process ends. */
#pragma once

#include "base/ids.h"
#include "base/intern.h"

struct mapping {
    uint64_t start, end, file_offset;
    module_id module;
};

struct address_space {
    ARRAY(struct mapping) mappings; /* sorted and disjoint */
    uint32_t version;               /* equal versions, even of two processes, mean equal mappings */
    uint32_t threads; /* alive; 0 if the process is older than the records, and they are unknown */
    bool has_lost_leader; /* which is not yet its end */
};

/* All zeros is empty. */
struct address_spaces {
    struct number_set pids;
    ARRAY(struct address_space) spaces;
    uint32_t last_version;
    uint32_t latest; /* the index that was looked up last; it may be another's by now */
};

void address_spaces_deinit(struct address_spaces *all);

struct address_space *address_space_look_up(struct address_spaces *all, int32_t pid);

/* Valid until the next call on `all`. */
static inline struct address_space *address_space_of(struct address_spaces *all, int32_t pid)
{
    if (all->latest < all->spaces.count && all->pids.numbers.items[all->latest] == (uint32_t)pid)
        return &all->spaces.items[all->latest];
    return address_space_look_up(all, pid);
}

void address_spaces_map(struct address_spaces *all, int32_t pid, struct mapping mapping);
/* For a new thread, `child` is `parent`. */
void address_spaces_fork(struct address_spaces *all, int32_t parent, int32_t child);
void address_spaces_exec(struct address_spaces *all, int32_t pid);
/* Returns whether that was the process's last thread. The process is then forgotten. */
bool address_spaces_exit(struct address_spaces *all, int32_t pid, int32_t tid);

const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
