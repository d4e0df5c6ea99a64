#include "scan/objects/python/classes.h"

#include "scan/heap/common/variables.h"

#define SMALLEST_TYPE 400
#define SMALLEST_REST_OF_CODE 40
#define MOST_BASES 64
#define MOST_METACLASSES 8 /* one above the other */
#define MOST_MEMBER_WORDS 512
#define MOST_ATTRIBUTES 128
#define MEMBER_IS_OBJECT 6
#define MEMBER_IS_OBJECT_OR_NONE 16

static const struct {
    const char *name;
    enum class_kind kind;
} known_classes[] = {
    {"str", CLASS_STR},
    {"int", CLASS_ATOM},
    {"float", CLASS_ATOM},
    {"complex", CLASS_ATOM},
    {"bytes", CLASS_ATOM},
    {"tuple", CLASS_TUPLE},
    {"list", CLASS_LIST},
    {"set", CLASS_SET},
    {"frozenset", CLASS_SET},
    {"dict", CLASS_DICT},
    {"module", CLASS_MODULE},
    {"function", CLASS_FUNCTION},
    {"cell", CLASS_CELL},
    {"code", CLASS_CODE},
    {"frame", CLASS_FRAME},
    {"generator", CLASS_GENERATOR},
    {"coroutine", CLASS_GENERATOR},
    {"async_generator", CLASS_GENERATOR},
    {"weakref", CLASS_WEAK},
    {"weakproxy", CLASS_WEAK},
    {"weakcallableproxy", CLASS_WEAK},
    {"weakref.ReferenceType", CLASS_WEAK},
    {"weakref.ProxyType", CLASS_WEAK},
    {"weakref.CallableProxyType", CLASS_WEAK},
    {"builtin_function_or_method", CLASS_BUILT_IN_CODE},
    {"builtin_method", CLASS_BUILT_IN_CODE},
    {"method_descriptor", CLASS_BUILT_IN_CODE},
    {"classmethod_descriptor", CLASS_BUILT_IN_CODE},
    {"wrapper_descriptor", CLASS_BUILT_IN_CODE},
    {"getset_descriptor", CLASS_BUILT_IN_CODE},
    {"member_descriptor", CLASS_BUILT_IN_CODE},
};

/* A class whose objects are classes, by its flag, and because it leads to `type` in the end. */
static bool is_metaclass(struct python_heap *heap, uint64_t address)
{
    for (int i = 0; i < MOST_METACLASSES; i++) {
        if (address == heap->sighting->type_of_types)
            return true;
        if (address % WORD_SIZE != 0 ||
            !(read_word(&heap->table_reader, address + PY_TYPE_FLAGS) & PY_FLAG_TYPE))
            return false;
        address = read_word(&heap->table_reader, address + PY_TYPE);
    }
    return false;
}

static bool add_if_class(struct python_heap *heap, uint64_t address)
{
    const uint64_t flags = heap_word(heap, address + PY_TYPE_FLAGS);
    if (!(flags & PY_FLAG_READY) || flags > UINT32_MAX ||
        !is_count(heap->request->image, heap_word(heap, address)) ||
        heap_word(heap, address + PY_TYPE_BASIC_SIZE) > UINT32_MAX ||
        !is_metaclass(heap, heap_word(heap, address + PY_TYPE)))
        return false;
    if (number_set_intern(&heap->class_addresses, address) == heap->classes.count)
        ARRAY_PUSH(&heap->classes, (struct python_class){address, .flags = flags});
    return true;
}

static void find_static_classes(struct python_heap *heap)
{
    const struct process_image *image = heap->request->image;
    AUTO_FREE range_array variables = find_variables(image);
    struct word_reader reader = {.image = image};
    ARRAY_FOR_EACH(range, &variables) {
        FOR_EACH_KEPT_WORD(at, &reader, range->start, range->end) {
            const uint64_t flags = read_word(&reader, at);
            if (flags <= UINT32_MAX && flags & PY_FLAG_READY && !(flags & PY_FLAG_HEAP_TYPE))
                add_if_class(heap, at - PY_TYPE_FLAGS);
        }
    }
}

/* Where most of them lie in their blocks shows whether those have guards. */
static void find_heap_classes(struct python_heap *heap)
{
    const struct block_table *blocks = heap->request->blocks;
    const uint64_t most = 2 * PY_GUARD_SIZE + PY_MANAGED_SIZE + PY_LINKS_SIZE;
    int64_t guarded = 0;
    for (uint32_t i = 0; i < blocks->list.count; i++) {
        const struct scan_block block = block_at(blocks, i);
        for (uint64_t at = 0; at <= most && block.size >= at + SMALLEST_TYPE; at += PY_LINKS_SIZE) {
            if (add_if_class(heap, block.start + at)) {
                guarded += at == PY_LINKS_SIZE ? -1 : 1;
                break;
            }
        }
    }
    heap->guard_size = guarded > 0 ? PY_GUARD_SIZE : 0;
}

static void classify(struct python_heap *heap, struct python_class *class)
{
    if (class->flags & PY_FLAG_HEAP_TYPE)
        return;
    class->name = name_in_c(heap, heap_word(heap, class->address + PY_TYPE_NAME));
    for (size_t i = 0; i < COUNT_OF(known_classes) && class->name; i++)
        if (strcmp(class->name, known_classes[i].name) == 0)
            class->kind = known_classes[i].kind;
}

/* One that C has defined has its module in its name, as a static one does. */
static const char *name_heap_class(struct python_heap *heap, uint64_t class)
{
    const uint64_t string = heap_word(heap, class + heap->layout->heap_type.name);
    const uint64_t text = heap_word(heap, class + PY_TYPE_NAME);
    return (text == string + heap->layout->ascii_size ? NULL : name_in_c(heap, text))
               ?: name_in_string(heap, string);
}

static const struct python_class *base_of(struct python_heap *heap,
                                          const struct python_class *class)
{
    return class_at(heap, heap_word(heap, class->address + PY_TYPE_BASE));
}

static void describe_class(struct python_heap *heap, struct python_class *class)
{
    const enum python_attributes attributes = heap->layout->attributes;
    const uint64_t address = class->address;
    /* Older versions used these bits otherwise. */
    class->flags &= ~((attributes < ATTRIBUTES_BESIDE_DICT ? PY_FLAG_MANAGED_DICT : 0) |
                      (attributes < ATTRIBUTES_FOR_DICT ? PY_FLAG_MANAGED_WEAK_LIST : 0) |
                      (attributes < ATTRIBUTES_INLINE ? PY_FLAG_INLINE_VALUES : 0));
    class->basic_size = heap_word(heap, address + PY_TYPE_BASIC_SIZE);
    class->item_size = heap_word(heap, address + PY_TYPE_ITEM_SIZE);
    const uint64_t dict_offset = heap_word(heap, address + PY_TYPE_DICT_OFFSET);
    class->dict_offset = dict_offset < class->basic_size ? (int64_t)dict_offset : 0;
    class->before =
        heap->guard_size + (class->flags & PY_FLAG_COLLECTED ? PY_LINKS_SIZE : 0) +
        (class->flags & (PY_FLAG_MANAGED_DICT | PY_FLAG_MANAGED_WEAK_LIST) ? PY_MANAGED_SIZE : 0);
    if (class->flags & PY_FLAG_HEAP_TYPE) {
        class->cached_keys = heap_word(heap, address + heap->layout->heap_type.cached_keys);
        class->name = name_heap_class(heap, address);
    }
    const struct python_class *base = class;
    for (int i = 0; i < MOST_BASES && base && !base->kind; i++)
        base = base_of(heap, base);
    class->base_kind = base ? base->kind : CLASS_OTHER;
}

struct object_shape copy_shape(const struct python_heap *heap, uint32_t shape)
{
    const struct object_shape *original = &heap->objects->shapes.items[shape];
    struct object_shape copy = *original;
    memset(&copy.members, 0, sizeof copy.members);
    ARRAY_APPEND(&copy.members, original->members.items, original->members.count);
    return copy;
}

void name_member(struct object_shape *shape, uint64_t offset, const char *name)
{
    if (name && offset / WORD_SIZE < MOST_MEMBER_WORDS)
        *ARRAY_AT_GROWING(&shape->members, offset / WORD_SIZE) = name;
}

void name_members_by_keys(struct python_heap *heap, struct object_shape *shape, uint64_t keys,
                          uint64_t offset, uint64_t stride)
{
    const struct dict_entries entries = entries_of_keys(heap->layout, &heap->table_reader, keys);
    for (uint64_t i = 0; i < entries.count && entries.count <= MOST_ATTRIBUTES; i++)
        name_member(shape, offset + i * stride,
                    identifier_in(heap, read_word(&heap->table_reader,
                                                  entries.first_key + i * entries.stride)));
}

static void name_own_members(struct python_heap *heap, const struct python_class *class,
                             uint32_t before, struct object_shape *shape)
{
    const uint64_t first = heap_word(heap, class->address + PY_TYPE_MEMBERS);
    for (uint64_t i = 0; first && i < MOST_ATTRIBUTES; i++) {
        struct {
            uint64_t name;
            uint32_t type, unused;
            uint64_t offset;
        } member;
        read_bytes(&heap->table_reader, first + i * PY_MEMBER_SIZE, &member, sizeof member);
        if (member.name == 0)
            return;
        if ((member.type == MEMBER_IS_OBJECT || member.type == MEMBER_IS_OBJECT_OR_NONE) &&
            member.offset < class->basic_size)
            name_member(shape, before + member.offset, name_in_c(heap, member.name));
    }
}

static void mark_unheld(struct object_shape *shape, uint64_t offset, unsigned words)
{
    for (uint64_t word = offset / WORD_SIZE; words-- > 0 && word < 64; word++)
        shape->unheld |= UINT64_C(1) << word;
}

static void mark_weak_words(struct python_heap *heap, const struct python_class *class,
                            struct object_shape *shape)
{
    const uint64_t weak_list = heap_word(heap, class->address + PY_TYPE_WEAK_LIST);
    if (class->flags & PY_FLAG_MANAGED_WEAK_LIST)
        mark_unheld(shape, class->before - PY_LINKS_SIZE - PY_MANAGED_SIZE, 1);
    else if (weak_list - 1 < class->basic_size)
        mark_unheld(shape, class->before + weak_list, 1);
    if (shape->is_collected)
        mark_unheld(shape, class->before - PY_LINKS_SIZE, 2);
    for (uint64_t i = 0; i < PY_SET_SMALL_ENTRIES && class->base_kind == CLASS_SET; i++)
        mark_unheld(shape, class->before + PY_SET_SMALL_TABLE + (2 * i + 1) * WORD_SIZE, 1);
    if (class->base_kind == CLASS_WEAK) {
        mark_unheld(shape, class->before + PY_WEAK_TARGET, 1);
        mark_unheld(shape, class->before + PY_WEAK_LINKS, 2);
    }
}

/* These get large enough to be addresses in the heap of a program that is not position-independent.
 */
static void mark_large_numbers(const struct python_class *class, struct object_shape *shape)
{
    if (class->flags & PY_FLAG_TYPE)
        mark_unheld(shape, class->before + PY_TYPE_FLAGS, 1);
    if (class->base_kind == CLASS_DICT)
        mark_unheld(shape, class->before + PY_SIZE, (PY_DICT_KEYS - PY_SIZE) / WORD_SIZE);
}

static uint32_t shape_class(struct python_heap *heap, const struct python_class *class)
{
    const struct python_layout *layout = heap->layout;
    const bool is_atom = class->kind == CLASS_STR || class->kind == CLASS_ATOM;
    const bool is_inline = class->flags & PY_FLAG_INLINE_VALUES;
    const bool has_frame = class->kind == CLASS_FRAME || class->kind == CLASS_GENERATOR;
    const bool has_end = (!class->item_size && !is_inline) || class->flags & PY_FLAG_TYPE;
    const uint64_t end = is_atom ? PY_SIZE
                         : class->kind == CLASS_CODE && layout->code.instructions
                             ? layout->code.instructions
                         : has_end ? class->basic_size
                                   : 0;
    struct object_shape shape = {
        class->name ?: "object",
        .is_object = true,
        .is_collected = class->flags & PY_FLAG_COLLECTED,
        .is_built_in = class->kind != CLASS_OTHER,
        .counts_all = (class->kind != CLASS_OTHER && !has_frame) || class->flags & PY_FLAG_TYPE,
        .has_stale_words = has_frame,
        .start = class->before / WORD_SIZE,
        .end = end ? (uint32_t)((class->before + end + WORD_SIZE - 1) / WORD_SIZE) : 0};
    mark_weak_words(heap, class, &shape);
    mark_large_numbers(class, &shape);
    const struct python_class *base = class;
    for (int i = 0; i < MOST_BASES && base; i++, base = base_of(heap, base))
        name_own_members(heap, base, class->before, &shape);
    if (class->flags & PY_FLAG_EXCEPTION) {
        static const char *const names[] = {"__traceback__", "__context__", "__cause__"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            name_member(&shape, class->before + layout->exception_traceback + i * WORD_SIZE,
                        names[i]);
    }
    if (is_inline)
        name_members_by_keys(heap, &shape, class->cached_keys,
                             first_value(layout, class->before + class->basic_size), WORD_SIZE);
    return objects_add_shape(heap->objects, shape);
}

static void find_identifiers(struct python_heap *heap)
{
    const struct block_table *blocks = heap->request->blocks;
    for (uint32_t i = 0; i < blocks->list.count; i++) {
        const struct scan_block block = block_at(blocks, i);
        if (block.size <= heap->layout->code.lines + SMALLEST_REST_OF_CODE)
            continue;
        for (uint64_t at = heap->guard_size; at <= 2 * heap->guard_size; at += PY_GUARD_SIZE) {
            const struct python_class *class =
                class_at(heap, read_word(&heap->table_reader, block.start + at + PY_TYPE));
            if (class && class->kind == CLASS_CODE)
                note_identifiers(heap, block.start + at);
        }
    }
}

char *find_classes(struct python_heap *heap)
{
    find_static_classes(heap);
    find_heap_classes(heap);
    uint32_t kinds = 0;
    ARRAY_FOR_EACH(class, &heap->classes) {
        classify(heap, class);
        kinds |= 1U << class->kind;
    }
    if (kinds != (2U << CLASS_BUILT_IN_CODE) - 1)
        return must_strdup("CPython's own classes cannot be read, as when its file is missing");
    ARRAY_FOR_EACH(class, &heap->classes)
        describe_class(heap, class);
    find_identifiers(heap);
    ARRAY_FOR_EACH(class, &heap->classes)
        class->shape = shape_class(heap, class);
    if (heap->guard_size)
        ARRAY_APPEND(&heap->large_classes, heap->classes.items, heap->classes.count);
    ARRAY_FOR_EACH(class, &heap->large_classes) {
        class->before += heap->guard_size;
        class->shape = shape_class(heap, class);
    }
    return NULL;
}
