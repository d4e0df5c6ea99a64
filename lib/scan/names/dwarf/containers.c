#include "scan/names/dwarf/containers.h"

#include "base/text.h"

#include <dwarf.h>

static const struct container {
    const char *core, *element; /* the class, and which of its template's parameters */
    const char *links;
    const char *of_pairs, *of_others;
} containers[] = {
    {"std::_Rb_tree<", "_Val", "std::_Rb_tree_node_base", "map", "set"},
    {"std::_Hashtable<", "_Value", "std::__detail::_Hash_node_base", "unordered_map",
     "unordered_set"},
    {"std::_List_base<", "_Tp", "std::__detail::_List_node_base", "list", "list"},
};

/* A vtable's address and two counts. */
#define SHARED_HEADER_SIZE 16

static struct shape *template_argument(struct shape *record, const char *parameter)
{
    Dwarf_Die child;
    for (int end = dwarf_child(&record->die, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
            strcmp(dwarf_diename(&child) ?: "", parameter) == 0)
            return shape_of_typed(record->owner, &child);
    return NULL;
}

static struct shape *make_node(struct shape *record, const struct container *container)
{
    struct shape *links = shape_by_name(record->owner, container->links);
    struct shape *element = template_argument(record, container->element);
    if (!links || !element)
        return NULL;
    bool has_pairs = element->name && starts_with(element->name, "std::pair<");
    struct shape *node = shape_make(
        record->owner, SHAPE_RECORD, links->size + element->size,
        must_format("std::%s node", has_pairs ? container->of_pairs : container->of_others));
    ARRAY_PUSH(&node->fields, (struct field){0, NULL, links});
    ARRAY_PUSH(&node->fields, (struct field){links->size, NULL, element});
    node->was_recognized = true;
    node->node = node;
    node->links = links;
    node->buckets = shape_make(record->owner, SHAPE_POINTER, sizeof(uint64_t), NULL);
    node->buckets->inner = node;
    return node;
}

struct shape *container_node(struct shape *record)
{
    if (record->was_recognized)
        return record->node;
    record->was_recognized = true;
    /* The classes nested in a core have longer names, but not its parameters. */
    for (size_t i = 0; i < COUNT_OF(containers) && record->name && record->die.addr; i++)
        if (starts_with(record->name, containers[i].core))
            record->node = make_node(record, &containers[i]);
    return record->node;
}

/* Each unit has its own copy of a type. */
static bool is_links(const struct shape *node, const struct shape *shape)
{
    return shape && shape->size == node->links->size && shape->name &&
           (shape == node->links || strcmp(shape->name, node->links->name) == 0);
}

struct shape *container_pointee(struct shape *node, struct shape *declared)
{
    if (declared->kind == SHAPE_POINTER)
        return is_links(node, shape_inner(declared)) ? node->buckets : declared;
    return is_links(node, declared) ? node : declared;
}

struct shape *shared_block(struct shape *object)
{
    struct shape *block =
        shape_make(object->owner, SHAPE_RECORD, SHARED_HEADER_SIZE + object->size, NULL);
    ARRAY_PUSH(&block->fields, (struct field){SHARED_HEADER_SIZE, NULL, object});
    return block;
}
