/* What a language's runtime tells of a heap's blocks: which are its objects, which of their words
 * are references, and what the program calls the places that hold them. It is plain data, so the
 * graph knows no runtime by name. All zeros is a heap without one.
 *
 * A word that is no reference, such as a weak one or a stale one, cannot hold an object. It still
 * keeps any other block from being lost, in case its own block was misread. */
#pragma once

#include "scan/graph/areas.h"

#define MOST_SHAPES ((1U << 20) - 1)
#define MOST_NOTED 63

/* What the objects of one class have in common, or the blocks that they keep their items in. */
struct object_shape {
    const char *name;
    bool is_object;    /* it counts its references */
    bool is_collected; /* it has the collector's links, in the two words before its start */
    bool is_part;      /* it is no step of its own in a path */
    bool is_built_in;  /* its name tells less than the member that leads to it */
    bool counts_all;   /* each of its references is in its target's count; else only named ones */
    bool has_stale_words; /* among those that have no name */
    /* All of these count words from the start of the block. */
    uint32_t start;  /* where a reference to it points */
    uint32_t end;    /* of its references; 0 if unknown */
    uint64_t unheld; /* a bit for each of the first words that is no reference */
    /* Nor is one in every so many, unless that is 0: a hash may be an address. */
    uint8_t hash_period, hash_phase;
    ARRAY(const char *) members; /* each word's name, or NULL */
};

struct object_note {
    uint32_t shape : 20; /* 0 for a block that the runtime does not know */
    uint32_t end : 6;    /* in place of the shape's, unless 0 */
    uint32_t count : 6;  /* of an object's references, up to MOST_NOTED */
};

/* A variable of the program's. Its own word is `unheld`, so only this leads to its value. */
struct named_place {
    enum root_kind kind;
    const char *name, *file, *detail;
    word_array values;
    bool has_no_path; /* it stands for many unlike things */
};

struct objects {
    const char *runtime;       /* "CPython 3.11" */
    bool collects;             /* its cycles, in time */
    struct object_note *notes; /* one for each block */
    ARRAY(struct object_shape) shapes;
    range_array unheld; /* more words that are no references; sorted */
    ARRAY(struct named_place) places;
    struct string_set strings;
};

/* Takes its members over. Returns 0 if there are too many. */
uint32_t objects_add_shape(struct objects *objects, struct object_shape shape);
/* Its own copy. Passes NULL through. */
const char *objects_keep(struct objects *objects, const char *text);
void objects_deinit(struct objects *objects);

/* NULL for a block that the runtime does not know. */
static inline const struct object_shape *shape_of_block(const struct objects *objects,
                                                        uint32_t block)
{
    const uint32_t shape = objects->notes ? objects->notes[block].shape : 0;
    return shape ? &objects->shapes.items[shape] : NULL;
}

static inline bool may_be_reference(const struct objects *objects, uint32_t block, uint64_t word)
{
    const struct object_shape *shape = shape_of_block(objects, block);
    if (!shape)
        return true;
    const uint32_t end = objects->notes[block].end ?: shape->end;
    return (end == 0 || word < end) && !(word < 64 && shape->unheld >> word & 1) &&
           !(shape->hash_period && word % shape->hash_period == shape->hash_phase);
}
