/* Finds the three variables of gperftools from which a walk starts. They lie close together, and
 * each is known by its contents. */
#pragma once

#include "process/image/reader.h"

#define MOST_CLASSES 128
#define MOST_TRANSFERS 64

/* A run of pages. */
struct span {
    uint64_t first_page, page_count, next, previous;
    uint64_t free_list;
    uint16_t used;
    uint8_t class;     /* 0 for one large block */
    uint8_t place : 2; /* 0 if it is in use */
};

/* There is one for each class. */
struct central_list {
    uint64_t lock, class;
    struct span full, with_room; /* the heads of two rings */
    uint64_t span_count, free_count;
    struct {
        uint64_t head, tail;
    } transfers[MOST_TRANSFERS]; /* lists on their way from one thread's cache to another's */
    uint32_t transfer_count;
} __attribute__((aligned(64)));

struct tcmalloc_variables {
    uint32_t sizes[MOST_CLASSES];
    uint32_t class_count;
    uint64_t central_lists;
    uint64_t page_map; /* its root, whose leaves point to spans */
    unsigned page_shift, leaf_bits;
};

/* Returns where the table of sizes is; 0 if it is not in that range. */
uint64_t find_class_sizes(const struct process_image *image, struct address_range range,
                          struct tcmalloc_variables *found);
/* After that. False for an unknown release or build. */
bool find_page_map(const struct process_image *image, struct address_range range,
                   struct tcmalloc_variables *found);
