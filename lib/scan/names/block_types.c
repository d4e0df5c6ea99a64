#include "scan/names/block_types.h"

#include "process/image/reader.h"

#include "base/text.h"
#include "scan/names/classes.h"
#include "scan/names/dwarf/containers.h"
#include "scan/names/dwarf/spelling.h"
#include "symbols/demangle.h"

enum {
    MOST_SLACK = 32,         /* glibc rounds up to 16, and keeps a rest too small for a chunk */
    OWN_MAPPING = 128 << 10, /* from this size on, it may round up to pages */
    MAX_LOOKALIKES = 8,      /* of one size; among more, a match would be chance */
    COMPARED_WORDS = 64,
};

/* How a block's size agrees with the type of its pointer. */
enum fit {
    FIT_ONE,
    FIT_ARRAY,
    FIT_PREFIX, /* something larger, that begins with it */
    FIT_NONE,
};

struct pointee_types {
    uint32_t ids[FIT_NONE][2]; /* by fit, and whether it is a guess; UNTYPED until needed */
};

/* One bit for each of a type's first words. */
struct lookalike {
    uint32_t type;
    uint64_t pointers, unclear;
};

struct lookalikes {
    struct lookalike list[MAX_LOOKALIKES];
    size_t count;
    bool are_too_many;
};

static uint32_t intern_type(struct block_types *types, struct block_type type)
{
    type.name = type.name ? string_set_keep(&types->names, type.name, strlen(type.name)) : NULL;
    uint64_t key[] = {(uintptr_t)type.name, type.source, (uintptr_t)type.shape, type.repeats,
                      (uintptr_t)type.object};
    uint32_t id = string_set_intern(&types->keys, key, sizeof key);
    if (id == types->list.count)
        ARRAY_PUSH(&types->list, type);
    return id;
}

void block_types_init(struct block_types *types, struct mapped_files *files,
                      const struct objects *objects)
{
    *types = (struct block_types){files, .objects = objects};
    intern_type(types, (struct block_type){0});
    intern_type(types, (struct block_type){.name = "text", .source = TYPE_BY_CONTENTS});
}

void block_types_deinit(struct block_types *types)
{
    ARRAY_FREE(&types->list);
    string_set_deinit(&types->keys);
    string_set_deinit(&types->names);
    number_set_deinit(&types->addresses);
    ARRAY_FREE(&types->of_address);
    ARRAY_FREE(&types->of_shape);
    number_set_deinit(&types->sizes);
    ARRAY_FREE(&types->of_size);
}

static struct shape *find_class(struct mapped_file *file, const char *name)
{
    return mapped_file_read_debug_data(file) ? shape_by_name(&file->names->shapes, name) : NULL;
}

/* The blocks behind a std::shared_ptr are named for what they share. */
static uint32_t intern_class(struct block_types *types, struct mapped_file *file, const char *name)
{
    struct span inside = first_template_argument(name, "std::_Sp_counted_ptr_inplace<");
    struct span outside = first_template_argument(name, "std::_Sp_counted_ptr<");
    AUTO_FREE char *better = NULL;
    struct shape *shape = NULL;
    if (!span_is_empty(inside)) {
        better = span_copy(inside);
        shape = find_class(file, better);
        shape = shape ? shared_block(shape) : NULL;
    } else if (span_drop_suffix(&outside, "*")) {
        better = must_format("std::shared_ptr<%.*s> count", SPAN_ARGUMENTS(outside));
    } else {
        shape = find_class(file, name);
    }
    return intern_type(types, (struct block_type){better ?: name, TYPE_BY_VTABLE, .shape = shape});
}

static uint32_t look_up_address(struct block_types *types, uint64_t address)
{
    struct mapped_file *file = mapped_file_open_at(types->files, address);
    if (!file)
        return UNTYPED;
    AUTO_FREE char *class = class_of_vtable(types->files, address);
    if (class)
        return intern_class(types, file, class);

    mapped_file_read_symbols(file);
    const struct symbol *symbol = symbol_table_find(&file->names->variables, address - file->bias);
    if (!symbol || symbol->address != address - file->bias)
        return UNTYPED;
    AUTO_FREE char *variable = readable_name(symbol->name);
    AUTO_FREE char *name = must_format("{&%s, ...}", variable);
    return intern_type(types, (struct block_type){.name = name, .source = TYPE_BY_GUESS});
}

/* What a word tells of the block that it is in. */
static uint32_t type_by_word(struct block_types *types, uint64_t word)
{
    if (word == 0)
        return UNTYPED;
    const uint32_t id = number_set_intern(&types->addresses, word);
    if (id == types->of_address.count)
        ARRAY_PUSH(&types->of_address, look_up_address(types, word));
    return types->of_address.items[id];
}

uint32_t type_by_look(struct block_types *types, const struct block_look *look)
{
    if (look->shape) {
        const struct object_shape *object = &types->objects->shapes.items[look->shape];
        return intern_type(types,
                           (struct block_type){object->name, TYPE_BY_RUNTIME, .object = object});
    }
    uint32_t first = type_by_word(types, look->words[0]);
    if (types->list.items[first].source == TYPE_BY_VTABLE)
        return first;
    if (look->is_text)
        return TEXT_TYPE;
    /* A count of references often comes first. */
    uint32_t guess = first ?: type_by_word(types, look->words[1]);
    return types->list.items[guess].source == TYPE_BY_GUESS ? guess : UNTYPED;
}

struct slot block_slot(const struct block_type *type, uint64_t offset)
{
    const struct object_shape *object = type->object;
    if (object) {
        const char *member = offset / WORD_SIZE < object->members.count
                                 ? object->members.items[offset / WORD_SIZE]
                                 : NULL;
        return (struct slot){member || !object->has_stale_words, .member = member};
    }
    if (!type->shape)
        return (struct slot){0};
    return slot_at(type->shape, type->repeats ? offset % MAX(type->shape->size, 1) : offset);
}

static enum fit fit_of(struct shape *shape, uint64_t size, uint64_t page_size)
{
    if (shape->kind == SHAPE_OPAQUE)
        return shape->name ? FIT_ONE : FIT_NONE;
    if (shape->size > size || (shape->kind >= SHAPE_RECORD && !shape->name))
        return FIT_NONE;
    if (shape->kind < SHAPE_RECORD)
        return shape->size > 1 ? FIT_ARRAY : FIT_NONE; /* a `char *` may lead to anything */
    uint64_t slack = size >= OWN_MAPPING ? page_size : MOST_SLACK;
    if (size - shape->size < slack || shape_is_open_ended(shape))
        return FIT_ONE;
    if (shape->size == 0)
        return FIT_NONE;
    bool divides = size % shape->size < slack;
    return size / shape->size >= 2 && divides ? FIT_ARRAY : FIT_PREFIX;
}

static uint32_t intern_pointee(struct block_types *types, struct shape *shape, enum fit fit,
                               bool is_guess)
{
    static const char *const suffixes[] = {[FIT_ONE] = "", "[]", " and more"};
    uint32_t *id = &ARRAY_AT_GROWING(&types->of_shape, shape->id)->ids[fit][is_guess];
    if (*id == UNTYPED) {
        AUTO_FREE char *spelling = shape_spelling(shape);
        AUTO_FREE char *name = must_format("%s%s", spelling, suffixes[fit]);
        *id =
            intern_type(types, (struct block_type){name, is_guess ? TYPE_BY_GUESS : TYPE_BY_POINTER,
                                                   shape, .repeats = fit == FIT_ARRAY});
    }
    return *id;
}

uint32_t type_by_pointer(struct block_types *types, uint32_t so_far, uint64_t size,
                         struct shape *pointee, bool is_guess)
{
    if (types->list.items[so_far].source == TYPE_BY_VTABLE || types->list.items[so_far].object)
        return so_far;
    enum fit fit = fit_of(pointee, size, types->files->image->page_size);
    if (fit == FIT_NONE)
        return so_far;
    /* A struct's pointer also serves for arrays of it, and for larger structs that start with it.
     */
    bool is_unsure = fit != FIT_ONE && pointee->kind >= SHAPE_RECORD;
    return is_unsure && so_far != UNTYPED
               ? so_far
               : intern_pointee(types, pointee, fit, is_guess || is_unsure);
}

void note_held_type(struct block_types *types, uint32_t type, uint64_t size)
{
    const struct block_type *held = &types->list.items[type];
    if (held->source != TYPE_BY_POINTER || held->shape->kind != SHAPE_RECORD)
        return;
    struct lookalikes *known =
        ARRAY_AT_GROWING(&types->of_size, number_set_intern(&types->sizes, size));
    for (size_t i = 0; i < known->count; i++)
        if (types->list.items[known->list[i].type].name == held->name)
            return;
    known->are_too_many |= known->count == MAX_LOOKALIKES;
    if (known->are_too_many)
        return;

    struct lookalike lookalike = {.type = type};
    for (size_t word = 0; word < COMPARED_WORDS; word++) {
        struct slot slot = block_slot(held, word * WORD_SIZE);
        bool is_unclear = slot.is_unclear || word * WORD_SIZE >= held->shape->size;
        lookalike.unclear |= (uint64_t)is_unclear << word;
        lookalike.pointers |= (uint64_t)(slot.is_pointer && !is_unclear) << word;
    }
    known->list[known->count++] = lookalike;
}

bool has_lookalikes(const struct block_types *types, uint64_t size)
{
    const uint32_t id = number_set_find(&types->sizes, size);
    return id != NO_ID && !types->of_size.items[id].are_too_many;
}

uint32_t type_by_likeness(struct block_types *types, uint32_t so_far, uint64_t size,
                          struct edges edges)
{
    if (so_far != UNTYPED || !has_lookalikes(types, size))
        return so_far;
    uint64_t addresses = 0;
    for (const struct edge *edge;
         (edge = edges_next(&edges)) && edge_word(&edges) < COMPARED_WORDS;)
        addresses |= (uint64_t)is_plain_edge(edge) << edge_word(&edges);
    const struct lookalikes *known = &types->of_size.items[number_set_find(&types->sizes, size)];
    struct shape *match = NULL;
    for (const struct lookalike *one = known->list; one < known->list + known->count; one++) {
        if (!(addresses & one->pointers) || addresses & ~(one->pointers | one->unclear))
            continue;
        if (match)
            return so_far;
        match = types->list.items[one->type].shape;
    }
    return match ? intern_pointee(types, match, FIT_ONE, true) : so_far;
}
