/* What a holder alone keeps alive: the blocks that it dominates. Those are all of its own, less
 * what can be reached from a block that another holder points to as well. */
#pragma once

#include "scan/owners/claims.h"

/* Another holder's way into a claimed block. */
struct entrance {
    uint32_t block, rival;
    bool is_tie; /* its evidence is as good and its way as short as the holder's own */
};

typedef ARRAY(struct entrance) entrance_array;

/* Once all held blocks are claimed. Sets each holder's `shared_bytes`, `rival` and `is_toss_up`. */
void measure_sharing(struct claims *claims, const entrance_array *entrances,
                     struct scan_result *result);
