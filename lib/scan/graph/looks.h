/* Sums up what each block's own bytes tell, so that the image need not be kept for its name. */
#pragma once

#include "process/image/reader.h"
#include "scan/graph/graph.h"

/* Equal looks have one id. All zeros is an empty set. */
struct look_set {
    ARRAY(struct block_look) list;
    struct table table;
};

uint32_t look_set_intern(struct look_set *set, const struct block_look *look);
void look_set_deinit(struct look_set *set);

/* A small block that points to no module, and the id of its look. */
struct recent_look {
    uint32_t size_and_text, shape, id;
};

/* Set the first four members and leave the rest zero. */
struct looker {
    struct word_reader *reader;
    const struct heap_layout *layout;
    const range_array *modules;
    struct look_set *looks;
    struct address_range gap; /* between the modules, where the latest word led */
    struct recent_look recent[256];
};

/* Where the image has mapped programs and libraries. */
range_array find_module_ranges(const struct process_image *image);
/* Returns the id of its look. One that has a shape needs no other mark. */
uint32_t look_at_block(struct looker *looker, struct scan_block block, uint32_t shape);
