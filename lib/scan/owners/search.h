/* Claims blocks by following the pointers from claimed ones. Within a stage it goes by distance, so
 * each block gets a short path. A pointer that is too poor for the stage waits for a later one. */
#pragma once

#include "scan/graph/visit.h"
#include "scan/owners/members.h"
#include "scan/owners/ownership.h"
#include "scan/owners/ranks.h"
#include "scan/owners/sharing.h"

struct decision;

struct search {
    struct claims *claims;
    struct member_holders members;
    unsigned stage;
    bool is_for_holders; /* else nothing waits, and there are no rivals */
    /* The first has the blocks that a block of their own size leads to, which are no further. */
    block_list linked, further;
    block_list at_hand;
    struct ownership ownership;
    struct decision *decisions;
    struct {
        block_list roots, blocks;
    } waiting[STAGE_COUNT];
    entrance_array entrances;
};

void search_init(struct search *search, struct claims *claims);
void search_deinit(struct search *search);

/* Claims all blocks that the roots lead to. */
void search_from_roots(struct search *search);
/* Afterwards: all that a claimed block leads to by plain pointers. */
void search_from_block(struct search *search, uint32_t block);
