/* Joins the unfreed blocks to the kinds that the scan gave them. */
#pragma once

#include "findings/findings.h"
#include "replay/replay.h"

/* The blocks of one kind that one member holds. */
struct claim {
    struct site_row *row; /* NULL for suppressed ones */
    uint32_t kind;
    struct holding held;
};

typedef ARRAY(struct claim) claim_array;

/* Merges the scans that apply to the findings, and notes those that failed. */
void open_scans(struct findings *findings, const struct replay *replay);

/* The part of the merged scan that has this heap; NULL if it was not scanned. */
const struct scan_part *scan_of_heap(const struct scan_summary *scan, const struct heap *heap);
/* Its merged kind; NO_ID if the scan did not see this very block. `part` may be NULL. */
uint32_t kind_of_block(const struct scan_summary *scan, const struct scan_part *part,
                       const struct block *block);

/* Gives each member its `tested`, `lost` and holder. The claims are sorted by member. */
claim_array claim_blocks(struct findings *findings);

/* From those of its members. */
void find_holder(const struct scan_summary *scan, struct finding *finding);
