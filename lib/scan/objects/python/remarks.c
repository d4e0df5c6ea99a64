#include "scan/objects/python/remarks.h"

#include "scan/objects/python/classes.h"

#define FEW_OF_ONE_CODE 32 /* as of a pool of workers; where more pile up, their holder matters */
#define MOST_OWN_KEYS 64
#define MOST_NAMED_SHAPES (1 << 16)

static struct object_shape shape_frame(struct python_heap *heap, const struct remark *remark)
{
    struct object_shape shape = copy_shape(heap, remark->class->shape);
    AUTO_FREE name_list names = names_of_locals(heap, remark->subject);
    for (size_t i = 0; i < names.count; i++)
        name_member(&shape, remark->offset + i * WORD_SIZE, names.items[i]);
    return shape;
}

static struct object_shape shape_own_dict(struct python_heap *heap)
{
    const struct python_class *class = heap->classes.items;
    while (class->kind != CLASS_DICT)
        class ++;
    struct object_shape shape = copy_shape(heap, class->shape);
    shape.is_part = true;
    return shape;
}

static struct object_shape make_shape(struct python_heap *heap, const struct remark *remark)
{
    if (remark->kind == REMARK_OWN_DICT)
        return shape_own_dict(heap);
    if (remark->kind >= REMARK_FRAME)
        return shape_frame(heap, remark);
    struct object_shape shape = {remark->kind == REMARK_TABLE   ? "hash table"
                                 : remark->kind == REMARK_ITEMS ? "list items"
                                                                : "attribute values",
                                 .is_part = true, .start = (uint32_t)(remark->offset / WORD_SIZE)};
    const uint64_t keys = remark->subject;
    shape.unheld = (UINT64_C(1) << shape.start) - 1;
    shape.has_stale_words = remark->kind >= REMARK_VALUES;
    shape.counts_all = remark->kind == REMARK_OWN_KEYS || remark->subject == 0;
    shape.hash_period = remark->hash_period;
    shape.hash_phase = (uint8_t)((shape.start + remark->hash_phase) % MAX(remark->hash_period, 1U));
    if (remark->kind == REMARK_VALUES && keys) {
        const uint64_t first = first_value(heap->layout, remark->offset);
        const struct dict_entries entries =
            entries_of_keys(heap->layout, &heap->table_reader, keys);
        name_members_by_keys(heap, &shape, keys, first, WORD_SIZE);
        shape.end = entries.count - 1 < MOST_OWN_KEYS
                        ? (uint32_t)(first / WORD_SIZE + entries.count + 1)
                        : 0;
    }
    if (remark->kind == REMARK_OWN_KEYS && keys) {
        const struct dict_entries entries =
            entries_of_keys(heap->layout, &heap->table_reader, keys);
        name_members_by_keys(heap, &shape, keys,
                             remark->offset + entries.first_key + WORD_SIZE - keys, entries.stride);
    }
    return shape;
}

/* Equal for the unshared keys of instances that have the same attributes. */
static uint64_t hash_keys(struct python_heap *heap, uint64_t keys)
{
    const struct dict_entries entries = entries_of_keys(heap->layout, &heap->table_reader, keys);
    uint64_t hash = hash_mix(entries.first_key - keys, entries.count << 32);
    for (uint64_t i = 0; i < MIN(entries.count, MOST_OWN_KEYS); i++)
        hash =
            hash_mix(hash, read_word(&heap->table_reader, entries.first_key + i * entries.stride));
    return hash;
}

static uint32_t find_shape(struct remarks *remarks, struct remark remark)
{
    struct python_heap *heap = remarks->heap;
    if (remark.kind < REMARK_VALUES)
        remark.subject = 0;
    for (;; remark.subject = 0) {
        const uint64_t subject = remark.kind == REMARK_OWN_KEYS && remark.subject
                                     ? hash_keys(heap, remark.subject)
                                     : remark.subject;
        const uint64_t key = hash_mix(hash_mix(subject, 0), (uintptr_t)remark.class) ^
                             (remark.offset << 16 | (uint64_t)remark.hash_period << 12 |
                              (uint64_t)remark.hash_phase << 8 | remark.kind);
        uint32_t id = number_set_find(&remarks->keys, key);
        if (id == NO_ID && (remark.subject == 0 || remarks->shapes.count < MOST_NAMED_SHAPES)) {
            id = number_set_add(&remarks->keys, key);
            ARRAY_PUSH(&remarks->shapes,
                       objects_add_shape(heap->objects, make_shape(heap, &remark)));
        }
        if (id != NO_ID)
            return remarks->shapes.items[id];
    }
}

/* A list leaves what it has dropped in the room behind its items. */
static uint32_t end_of_items(struct python_heap *heap, const struct remark *remark)
{
    const struct scan_block block = block_at(heap->request->blocks, remark->block);
    const uint64_t end = saturating_add(remark->offset, remark->subject);
    if (end > 0 && end <= MOST_NOTED * WORD_SIZE)
        return (uint32_t)(end / WORD_SIZE);
    if (end < block.size)
        ARRAY_PUSH(&heap->objects->unheld,
                   (struct address_range){block.start + end, block_end(block)});
    return 0;
}

static uint64_t object_of(const struct python_heap *heap, const struct remark *remark)
{
    return block_at(heap->request->blocks, remark->block).start + remark->class->before;
}

static void count_for_code(struct remarks *remarks, const struct remark *remark)
{
    word_array *objects =
        ARRAY_AT_GROWING(&remarks->of_code, number_set_intern(&remarks->codes, remark->subject));
    if (objects->count <= FEW_OF_ONE_CODE)
        ARRAY_PUSH(objects, object_of(remarks->heap, remark));
}

void apply_remark(struct remarks *remarks, const struct remark *remark)
{
    struct python_heap *heap = remarks->heap;
    struct object_note *note = &heap->objects->notes[remark->block];
    const struct object_shape *known = shape_of_block(heap->objects, remark->block);
    if (remark->kind == REMARK_MODULE)
        ARRAY_PUSH(&heap->modules, object_of(heap, remark));
    if (remark->kind == REMARK_GENERATOR || remark->kind == REMARK_CLOSURE)
        count_for_code(remarks, remark);
    if (remark->kind >= REMARK_CLOSURE ||
        (remark->kind == REMARK_TABLE && known && known->is_part) ||
        (remark->kind == REMARK_GENERATOR && remark->offset == 0))
        return;
    if (remark->kind != REMARK_OWN_DICT && remark->kind < REMARK_FRAME)
        *note = (struct object_note){
            .end = (remark->kind <= REMARK_ITEMS ? end_of_items(heap, remark) : 0) & MOST_NOTED};
    note->shape = find_shape(remarks, *remark) & MOST_SHAPES;
}

void remarks_finish(struct remarks *remarks)
{
    ARRAY_FOR_EACH(objects, &remarks->of_code)
        if (objects->count <= FEW_OF_ONE_CODE)
            ARRAY_APPEND(&remarks->heap->long_lived, objects->items, objects->count);
    ARRAY_FREE_EACH(objects, &remarks->of_code, ARRAY_FREE(objects));
    number_set_deinit(&remarks->codes);
    number_set_deinit(&remarks->keys);
    ARRAY_FREE(&remarks->shapes);
}
