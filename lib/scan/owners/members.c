#include "scan/owners/members.h"

#include "scan/names/dwarf/parts.h"

enum {
    MAX_POINTERS = 3,    /* in one name */
    MAX_DIVIDED = 4096,  /* blocks */
    MAX_ELEMENTS = 1024, /* that are told apart */
    OTHERS_SHARE = 10,   /* the other elements have less than one part in so many */
};

struct divided_block {
    uint32_t holder, element;
    char *path; /* from the holder to the pointer that leads to it */
    unsigned depth;
    struct shape *shape;
    bool repeats;
    /* Its pointers come in order, so the next is likely in the same member. */
    const struct field *latest;
    uint32_t latest_holder;
};

void member_holders_deinit(struct member_holders *members)
{
    number_set_deinit(&members->blocks);
    ARRAY_FREE_EACH(block, &members->list, free(block->path));
}

void divide_block(struct member_holders *members, uint32_t block, uint32_t node,
                  const struct named_pointer *pointer)
{
    struct claims *claims = members->claims;
    const struct block_type *type = &claims->types->list.items[edge_of_block(claims, block)->type];
    const uint32_t element = claims->outline->nodes.items[node].element;
    if (!type->shape || pointer->depth == MAX_POINTERS || members->list.count == MAX_DIVIDED ||
        (type->repeats && element != NO_ID) || !shape_has_parts(type->shape))
        return;
    char *path = path_to_pointer(pointer->shape, pointer->offset);
    if (!path)
        return;
    number_set_add(&members->blocks, block);
    ARRAY_PUSH(&members->list,
               (struct divided_block){owner_of_node(claims->outline, node), element, path,
                                      pointer->depth + 1, type->shape, .repeats = type->repeats});
    claims->graph->tags[block].has_parts = true;
}

struct named_pointer enter_member(struct member_holders *members, uint32_t block, uint64_t offset,
                                  struct origin *origin)
{
    struct claims *claims = members->claims;
    struct divided_block *whole = &members->list.items[number_set_find(&members->blocks, block)];
    const uint64_t index = whole->repeats ? offset / whole->shape->size : 0;
    offset -= index * whole->shape->size;
    const struct field *field = field_at(whole->shape, offset);
    /* A base class has no name. */
    for (int i = 0; i < MAX_POINTERS && field && !field->name; i++)
        field = field_at(field->shape, offset -= field->offset);
    if (!field || !field->name)
        return (struct named_pointer){0};
    if (field != whole->latest)
        whole->latest_holder =
            holder_of_member(claims->holders, whole->holder, whole->path, whole->repeats, field);
    whole->latest = field;
    if (whole->latest_holder == NO_ID)
        return (struct named_pointer){0};
    const uint32_t element = whole->repeats ? (uint32_t)MIN(index, MAX_ELEMENTS) : whole->element;
    origin->node = outline_holder_root(claims->outline, whole->latest_holder, element);
    origin->slot.member = slot_at(field->shape, offset - field->offset).member;
    return (struct named_pointer){field->shape, offset - field->offset, whole->depth};
}

void name_elements(const struct member_holders *members, struct scan_result *result)
{
    const struct outline *outline = members->claims->outline;
    CLEANUP(number_set_deinit) struct number_set elements = {0};
    AUTO_FREE ARRAY(uint64_t) bytes = {0};
    AUTO_FREE uint64_t *totals = must_alloc(result->holders.count + 1, sizeof *totals);
    ARRAY_FOR_EACH(edge, &outline->edges) {
        const uint32_t element = outline->nodes.items[edge->to].element;
        const uint64_t holder = edge_root(outline, edge)->owner;
        if (element == NO_ID)
            continue;
        *ARRAY_AT_GROWING(&bytes, number_set_intern(&elements, holder << 32 | element)) +=
            edge_amount(edge).bytes;
        totals[holder] += edge_amount(edge).bytes;
    }
    for (size_t i = 0; i < bytes.count; i++) {
        const uint32_t holder = (uint32_t)(elements.numbers.items[i] >> 32);
        const uint32_t element = (uint32_t)elements.numbers.items[i];
        if (element < MAX_ELEMENTS &&
            totals[holder] - bytes.items[i] < totals[holder] / OTHERS_SHARE)
            name_holders_element(result, holder, element);
    }
}
