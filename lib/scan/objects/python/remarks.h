/* What one object tells of a block, which may be its own. */
#pragma once

#include "scan/objects/python/heap.h"

#define LONGEST_PREFIX 64 /* in a block, before the place that its owner points to */

#define UNKNOWN_LENGTH UINT64_MAX

enum remark_kind {
    /* For these two `subject` is how many bytes are in use. */
    REMARK_TABLE,
    REMARK_ITEMS,
    REMARK_OWN_DICT, /* an instance's */
    /* An instance has its attributes there, and `subject` is the keys. */
    REMARK_VALUES,
    REMARK_OWN_KEYS,
    /* For these `subject` is the code. */
    REMARK_FRAME,
    REMARK_GENERATOR,
    REMARK_CLOSURE,
    REMARK_MODULE,
};

struct remark {
    enum remark_kind kind;
    uint32_t block;
    const struct python_class *class; /* of an object that speaks of itself */
    uint64_t subject;
    uint64_t offset; /* in the block: where its owner points, or where its locals are */
    uint8_t hash_period,
        hash_phase; /* of a table: which words are hashes, counted from that offset */
};

typedef ARRAY(struct remark) remark_list;

/* Set the first member and leave the rest zero. */
struct remarks {
    struct python_heap *heap;
    struct number_set keys; /* of shapes */
    ARRAY(uint32_t) shapes;
    struct number_set codes;
    ARRAY(word_array) of_code; /* its first objects */
};

void apply_remark(struct remarks *remarks, const struct remark *remark);
/* Gives the heap its `long_lived`. */
void remarks_finish(struct remarks *remarks);
