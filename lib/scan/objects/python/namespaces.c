#include "scan/objects/python/namespaces.h"

#include "base/span.h"

#define MOST_ENTRIES (1 << 16)

struct entry {
    uint64_t key, value_address;
};

typedef ARRAY(struct entry) entry_list;

static entry_list list_entries(struct python_heap *heap, struct attributes attributes)
{
    const struct dict_entries entries =
        entries_of_keys(heap->layout, &heap->table_reader, attributes.keys);
    uint64_t count = MIN(entries.count, MOST_ENTRIES);
    const uint64_t values = first_value(heap->layout, attributes.values);
    /* An instance may have room for fewer than its class has names. */
    if (attributes.values && values != attributes.values)
        count = MIN(count, (uint8_t)heap_word(heap, attributes.values));
    entry_list list = {0};
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t at = entries.first_key + i * entries.stride;
        const uint64_t key = read_word(&heap->table_reader, at);
        if (key)
            ARRAY_PUSH(&list, (struct entry){key, attributes.values ? values + i * WORD_SIZE
                                                                    : at + WORD_SIZE});
    }
    return list;
}

static entry_list entries_of_dict(struct python_heap *heap, uint64_t dict)
{
    return is_of_kind(heap, dict, CLASS_DICT)
               ? list_entries(heap, attributes_in_dict(&heap->reader, dict))
               : (entry_list){0};
}

uint64_t value_in_dict(struct python_heap *heap, uint64_t dict, const char *key)
{
    AUTO_FREE entry_list entries = entries_of_dict(heap, dict);
    ARRAY_FOR_EACH(entry, &entries)
        if (strcmp(name_in_string(heap, entry->key) ?: "", key) == 0)
            return heap_word(heap, entry->value_address);
    return 0;
}

word_array values_of_dict(struct python_heap *heap, uint64_t dict)
{
    AUTO_FREE entry_list entries = entries_of_dict(heap, dict);
    word_array values = {0};
    ARRAY_FOR_EACH(entry, &entries)
        ARRAY_PUSH(&values, heap_word(heap, entry->value_address));
    return values;
}

static void add_slot(slot_list *slots, uint64_t address, const char *prefix, const char *name)
{
    if (name && !(span_starts_with(span_of(name), "__") && span_ends_with(span_of(name), "__")))
        ARRAY_PUSH(slots, (struct variable_slot){address, prefix, name});
}

static void add_cell_or_slot(struct python_heap *heap, slot_list *slots, uint64_t address,
                             const char *prefix, const char *name)
{
    const uint64_t value = untagged(heap_word(heap, address));
    add_slot(slots, is_of_kind(heap, value, CLASS_CELL) ? value + PY_CELL_VALUE : address, prefix,
             name);
}

static void add_function(struct python_heap *heap, uint64_t function, slot_list *slots)
{
    const __auto_type layout = &heap->layout->function;
    ARRAY_PUSH(slots, (struct variable_slot){function + layout->defaults, "", "__defaults__"});
    const struct address_range cells =
        items_of_tuple(heap, heap_word(heap, function + layout->closure));
    const uint64_t count = (cells.end - cells.start) / WORD_SIZE;
    if (count == 0)
        return;
    AUTO_FREE name_list names = names_of_locals(heap, heap_word(heap, function + layout->code));
    for (uint64_t i = 0; i < count && count <= names.count; i++)
        add_cell_or_slot(heap, slots, cells.start + i * WORD_SIZE, "<closure>.",
                         names.items[names.count - count + i]);
}

static void add_members(struct python_heap *heap, const struct python_class *class, uint64_t object,
                        slot_list *slots)
{
    const struct object_shape *shape = &heap->objects->shapes.items[class->shape];
    const size_t end = MIN(shape->members.count, (class->before + class->basic_size) / WORD_SIZE);
    for (size_t i = 0; i < end && !shape->is_built_in; i++)
        if (!(i < 64 && shape->unheld >> i & 1))
            add_slot(slots, object - class->before + i * WORD_SIZE, "", shape->members.items[i]);
}

/* A module's own code is gone after its import, but has left its names interned. */
static const char *interned_name(struct python_heap *heap, uint64_t string)
{
    return python_word(&heap->kept, string + PY_STR_STATE) & PY_STR_INTERNED
               ? name_in_string(heap, string)
               : NULL;
}

slot_list variables_of(struct python_heap *heap, uint64_t object)
{
    const struct python_class *class = class_of_object(heap, object);
    const bool is_module = class->base_kind == CLASS_MODULE;
    const bool is_namespace = class->flags & PY_FLAG_TYPE || is_module;
    const uint64_t dict = object + (class->flags & PY_FLAG_TYPE ? PY_TYPE_DICT : PY_MODULE_DICT);
    AUTO_FREE entry_list entries =
        is_namespace
            ? entries_of_dict(heap, heap_word(heap, dict))
            : list_entries(heap, attributes_of(heap, &heap->reader, &heap->reader, class, object));
    slot_list slots = {0};
    ARRAY_FOR_EACH(entry, &entries)
        add_slot(&slots, entry->value_address, "",
                 identifier_in(heap, entry->key)
                     ?: is_module ? interned_name(heap, entry->key)
                                  : NULL);
    if (class->kind == CLASS_FUNCTION)
        add_function(heap, object, &slots);
    else if (!is_namespace)
        add_members(heap, class, object, &slots);
    return slots;
}

slot_list locals_of(struct python_heap *heap, uint64_t frame, uint64_t code, bool are_arguments)
{
    uint32_t arguments;
    read_bytes(&heap->reader, code + heap->layout->code.arguments, &arguments, sizeof arguments);
    AUTO_FREE name_list names = names_of_locals(heap, code);
    slot_list slots = {0};
    for (size_t i = 0; i < names.count; i++)
        if ((i < arguments) == are_arguments)
            add_cell_or_slot(heap, &slots, frame + heap->layout->frame.locals + i * WORD_SIZE,
                             "<locals>.", names.items[i]);
    return slots;
}
