/* Where a variable leads to a struct with several parts, each member of that is a holder of its
 * own, and so on for a few steps: `server.db[0].dict`. That goes by types alone, so every scan of a
 * program has the same holders. */
#pragma once

#include "scan/owners/claims.h"

struct divided_block;

/* Set the first member and leave the rest zero. */
struct member_holders {
    struct claims *claims;
    struct number_set blocks;
    ARRAY(struct divided_block) list; /* one for each */
};

void member_holders_deinit(struct member_holders *members);

/* A pointer that has a name: it is at that offset in a holder's value, which has that shape. */
struct named_pointer {
    struct shape *shape; /* NULL if it has none */
    uint64_t offset;
    unsigned depth; /* how many pointers are in its name */
};

/* For a block that has just been claimed through that pointer. Sets its `has_parts`, or does not.
 */
void divide_block(struct member_holders *members, uint32_t block, uint32_t node,
                  const struct named_pointer *pointer);
/* For a pointer in a block that has parts: makes its member the origin. */
struct named_pointer enter_member(struct member_holders *members, uint32_t block, uint64_t offset,
                                  struct origin *origin);

/* At the end. Where one element of an array has nearly all of a holder, that gets its index. */
void name_elements(const struct member_holders *members, struct scan_result *result);
