/* Gives blocks their types. The evidence, strongest first:
 *
 *  1. A runtime knows the block, or it starts with the address of a class's vtable.
 *  2. DWARF types the pointer that leads to it. That spreads from the variables down the graph.
 *  3. It is mostly text.
 *  4. It is lost, and has its pointers just where the held blocks of one type and its size do.
 *  5. It starts with the address of a named variable, as the objects of many runtimes do.
 *
 * The last two are guesses, and so is whatever is typed by way of a guess. */
#pragma once

#include "scan/graph/graph.h"
#include "scan/names/dwarf/members.h"
#include "scan/names/mapped.h"
#include "scan/result/result.h"

enum {
    UNTYPED, /* the ids of two types that always exist */
    TEXT_TYPE
};

struct block_type {
    const char *name; /* equal names are equal pointers; NULL for UNTYPED */
    enum type_source source;
    struct shape *shape;               /* or NULL */
    bool repeats;                      /* the block is an array of that shape */
    const struct object_shape *object; /* or NULL */
};

struct pointee_types;
struct lookalikes;

struct block_types {
    struct mapped_files *files;
    const struct objects *objects;
    ARRAY(struct block_type) list;
    struct string_set keys, names;

    struct number_set addresses; /* in files, and what they tell */
    ARRAY(uint32_t) of_address;
    ARRAY(struct pointee_types) of_shape;
    struct number_set sizes;
    ARRAY(struct lookalikes) of_size;
};

void block_types_init(struct block_types *types, struct mapped_files *files,
                      const struct objects *objects);
void block_types_deinit(struct block_types *types);

/* From a block's own bytes alone. */
uint32_t type_by_look(struct block_types *types, const struct block_look *look);

/* What a block of this type keeps at that offset. */
struct slot block_slot(const struct block_type *type, uint64_t offset);

/* These two take the type that a block has so far, and return a better one or the same. */

/* For a block whose start a pointer to `pointee` leads to. */
uint32_t type_by_pointer(struct block_types *types, uint32_t so_far, uint64_t size,
                         struct shape *pointee, bool is_guess);
/* For a lost block, after all held ones. `edges` are its own. */
uint32_t type_by_likeness(struct block_types *types, uint32_t so_far, uint64_t size,
                          struct edges edges);

/* Whether type_by_likeness could give a type to a block of that size. */
bool has_lookalikes(const struct block_types *types, uint64_t size);
/* Tells type_by_likeness of a type that held blocks of that size have. */
void note_held_type(struct block_types *types, uint32_t type, uint64_t size);
