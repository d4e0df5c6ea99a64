/* Which blocks keep free memory from being returned, by their owners. */
#pragma once

#include "scan/result/result.h"

struct owners_pins {
    const struct block_kind *kind; /* the one of that owner's that pins most */
    struct scan_step blocks;       /* of all its kinds */
    uint64_t pinned;
};

typedef ARRAY(struct owners_pins) pin_list;

/* Those that pin most come first. It borrows from the result. */
pin_list list_pins(const struct scan_result *result);
