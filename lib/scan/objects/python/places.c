#include "scan/objects/python/places.h"

#include "base/text.h"
#include "scan/objects/python/namespaces.h"

#define MOST_STEPS 3 /* after a variable's own name */
#define MOST_PLACES (1 << 15)
#define MOST_FRAMES 4096
#define SMALL_VALUE KIB
#define FEW_CONSTANTS 32

/* Something with names in it. */
struct scope {
    const char *name, *file;
    enum root_kind kind;
    uint64_t object;
    uint64_t classes[MOST_STEPS]; /* of the objects on the way to it, and its own */
    unsigned steps;
};

struct naming {
    struct python_heap *heap;
    struct number_set seen;
    ARRAY(struct scope) scopes; /* whose turn is to come, or has been */
    size_t done;
    struct number_set globals; /* the modules' dicts, in the order of the first scopes */
    word_array code[ROOT_MODULE];
};

static bool is_small_constant(struct python_heap *heap, uint64_t object)
{
    const struct python_class *class = class_of_object(heap, object);
    const uint32_t block = blocks_find(heap->request->blocks, object);
    return block == NO_BLOCK || (class && (class->kind == CLASS_STR || class->kind == CLASS_ATOM) &&
                                 block_at(heap->request->blocks, block).size < SMALL_VALUE);
}

/* Such a thing does not grow, though what it has in it may. */
static bool is_code_or_constant(struct python_heap *heap, const struct python_class *class,
                                uint64_t object)
{
    if (class->kind == CLASS_TUPLE && heap_word(heap, object + PY_SIZE) <= FEW_CONSTANTS) {
        FOR_EACH_ITEM(at, heap, object)
        if (!is_small_constant(heap, heap_word(heap, at)))
            return false;
        return true;
    }
    return class->flags & PY_FLAG_TYPE || class->base_kind == CLASS_MODULE ||
           class->kind == CLASS_FUNCTION || class->kind == CLASS_CODE ||
           class->kind == CLASS_BUILT_IN_CODE || is_small_constant(heap, object);
}

/* The next of a list is no name for all the rest. */
static bool is_like_one_before(const struct scope *scope, const struct python_class *class)
{
    for (unsigned i = 0; i < scope->steps; i++)
        if (scope->classes[i] == class->address && !(class->flags & PY_FLAG_TYPE))
            return true;
    return false;
}

static void add_scope(struct naming *naming, struct scope scope, const struct python_class *class)
{
    const bool has_names = class->flags & (PY_FLAG_TYPE | PY_FLAG_MANAGED_DICT) ||
                           class->dict_offset ||
                           naming->heap->objects->shapes.items[class->shape].members.count > 0;
    if (scope.steps < MOST_STEPS && has_names && class->base_kind != CLASS_MODULE) {
        scope.classes[scope.steps++] = class->address;
        ARRAY_PUSH(&naming->scopes, scope);
    }
}

static void take_variable(struct naming *naming, struct scope scope, struct variable_slot slot)
{
    struct python_heap *heap = naming->heap;
    struct objects *objects = heap->objects;
    scope.object = untagged(heap_word(heap, slot.address));
    if (blocks_find(heap->request->blocks, scope.object) == NO_BLOCK)
        return;
    const struct python_class *class = class_of_object(heap, scope.object);
    if (!class || is_like_one_before(&scope, class) || objects->places.count >= MOST_PLACES)
        return;
    ARRAY_PUSH(&objects->unheld, (struct address_range){slot.address, slot.address + WORD_SIZE});
    const size_t known = naming->seen.numbers.count;
    if (number_set_intern(&naming->seen, scope.object) < known)
        return;
    AUTO_FREE char *name = must_format("%s.%s%s", scope.name, slot.prefix, slot.name);
    scope.name = objects_keep(objects, name);
    add_scope(naming, scope, class);
    if (is_code_or_constant(heap, class, scope.object)) {
        ARRAY_PUSH(&naming->code[scope.kind], scope.object);
        return;
    }
    struct named_place *place =
        ARRAY_PUSH(&objects->places,
                   (struct named_place){scope.kind, scope.name, scope.file, .detail = class->name});
    ARRAY_PUSH(&place->values, scope.object);
}

static void take_variables(struct naming *naming, struct scope scope, slot_list slots)
{
    ARRAY_FREE_EACH(slot, &slots, take_variable(naming, scope, *slot));
}

static void take_waiting_scopes(struct naming *naming)
{
    for (; naming->done < naming->scopes.count; naming->done++) {
        const struct scope scope = naming->scopes.items[naming->done];
        take_variables(naming, scope, variables_of(naming->heap, scope.object));
    }
}

/* They lead to all that runs, and so say little of who keeps it. */
static bool is_scheduler(const char *module)
{
    static const char *const patterns[] = {"asyncio",      "asyncio.*", "_asyncio", "threading",
                                           "concurrent.*", "uvloop*",   "gevent*",  NULL};
    return matches_any(module, patterns);
}

static const char *interpreter_path(const struct python_heap *heap)
{
    const struct process_image *image = heap->request->image;
    const struct image_region *region = image_region_at(image, heap->sighting->type_of_types);
    return region && region->file ? region->file->path : "python";
}

static struct scope scope_of_module(struct python_heap *heap, uint64_t module)
{
    const uint64_t dict = heap_word(heap, module + PY_MODULE_DICT);
    const char *name = name_in_string(heap, value_in_dict(heap, dict, "__name__"));
    const char *file = name_in_string(heap, value_in_dict(heap, dict, "__file__"));
    return (struct scope){name, file ?: interpreter_path(heap),
                          is_scheduler(name ?: "") ? ROOT_SCHEDULER : ROOT_GLOBAL,
                          .object = module};
}

static void add_module(struct naming *naming, struct scope scope)
{
    if (!scope.name || number_set_find(&naming->seen, scope.object) != NO_ID)
        return;
    number_set_add(&naming->seen, scope.object);
    number_set_add(&naming->globals, heap_word(naming->heap, scope.object + PY_MODULE_DICT));
    ARRAY_PUSH(&naming->scopes, scope);
    ARRAY_PUSH(&naming->code[ROOT_GLOBAL], scope.object);
}

/* sys.modules has them as their imports ended, but for the one that began all. */
static void add_modules_of(struct naming *naming, uint64_t sys)
{
    struct python_heap *heap = naming->heap;
    const uint64_t table = value_in_dict(heap, heap_word(heap, sys + PY_MODULE_DICT), "modules");
    const uint64_t main = value_in_dict(heap, table, "__main__");
    AUTO_FREE word_array modules = values_of_dict(heap, table);
    ARRAY_KEEP_IF(module, &modules, *module != main);
    ARRAY_PUSH(&modules, main);
    ARRAY_FOR_EACH(module, &modules)
        if (is_of_kind(heap, *module, CLASS_MODULE))
            add_module(naming, scope_of_module(heap, *module));
}

/* Its name is NULL if that cannot be read. */
static struct scope scope_of_code(struct naming *naming, uint64_t code, uint64_t globals)
{
    struct python_heap *heap = naming->heap;
    const uint32_t module = number_set_find(&naming->globals, globals);
    const char *function = name_in_string(heap, heap_word(heap, code + heap->layout->code.name));
    const char *file = name_in_string(heap, heap_word(heap, code + heap->layout->code.file));
    if (!function || !file)
        return (struct scope){0};
    const struct scope *outer = module == NO_ID ? NULL : &naming->scopes.items[module];
    AUTO_FREE char *name =
        must_format("%s.%s", outer ? outer->name : path_basename(file), function);
    return (struct scope){objects_keep(heap->objects, name), file,
                          .kind =
                              outer && outer->kind == ROOT_SCHEDULER ? ROOT_SCHEDULER : ROOT_LOCAL};
}

/* The callers come first. */
static word_array list_frames(struct python_heap *heap)
{
    const __auto_type layout = &heap->layout->frame;
    word_array frames = {0};
    ARRAY_FOR_EACH(object, &heap->long_lived) {
        const struct python_class *class = class_of_object(heap, *object);
        if (class->kind == CLASS_GENERATOR)
            ARRAY_PUSH(&frames, frame_of(heap, &heap->reader, class, *object));
    }
    AUTO_FREE word_array threads = list_python_threads(heap);
    ARRAY_FOR_EACH(thread, &threads) {
        uint64_t frame = python_thread_frame(&heap->kept, *thread);
        for (int i = 0; frame && i < MOST_FRAMES; i++)
            frame = heap_word(heap, *ARRAY_PUSH(&frames, frame) + layout->previous);
    }
    for (size_t i = 0; i < frames.count / 2; i++) {
        const uint64_t frame = frames.items[i];
        frames.items[i] = frames.items[frames.count - 1 - i];
        frames.items[frames.count - 1 - i] = frame;
    }
    return frames;
}

/* An argument is only lent, and another frame that has the same may be the one that stays. */
static void take_locals(struct naming *naming, const word_array *frames, bool are_arguments)
{
    struct python_heap *heap = naming->heap;
    const __auto_type layout = &heap->layout->frame;
    ARRAY_FOR_EACH(frame, frames) {
        const uint64_t code = untagged(heap_word(heap, *frame + layout->code));
        if (!is_of_kind(heap, code, CLASS_CODE))
            continue;
        const struct scope scope =
            scope_of_code(naming, code, heap_word(heap, *frame + layout->globals));
        if (scope.name)
            take_variables(naming, scope, locals_of(heap, *frame, code, are_arguments));
    }
    take_waiting_scopes(naming);
}

static void take_closures(struct naming *naming)
{
    struct python_heap *heap = naming->heap;
    const __auto_type layout = &heap->layout->function;
    ARRAY_FOR_EACH(function, &heap->long_lived) {
        if (!is_of_kind(heap, *function, CLASS_FUNCTION))
            continue;
        const struct scope scope = scope_of_code(naming, heap_word(heap, *function + layout->code),
                                                 heap_word(heap, *function + layout->globals));
        if (scope.name)
            take_variables(naming, scope, variables_of(heap, *function));
    }
    take_waiting_scopes(naming);
}

void name_places(struct python_heap *heap)
{
    struct naming naming = {.heap = heap};
    ARRAY_FOR_EACH(module, &heap->modules) {
        const uint64_t name =
            value_in_dict(heap, heap_word(heap, *module + PY_MODULE_DICT), "__name__");
        if (strcmp(name_in_string(heap, name) ?: "", "sys") == 0)
            add_modules_of(&naming, *module);
    }
    take_waiting_scopes(&naming);
    AUTO_FREE word_array frames = list_frames(heap);
    take_locals(&naming, &frames, false);
    take_closures(&naming);
    take_locals(&naming, &frames, true);
    for (enum root_kind kind = 0; kind < ROOT_MODULE; kind++)
        ARRAY_PUSH(&heap->objects->places,
                   (struct named_place){kind, "the modules' code", NULL,
                                        "their classes, functions and constants", naming.code[kind],
                                        true});
    number_set_deinit(&naming.seen);
    number_set_deinit(&naming.globals);
    ARRAY_FREE(&naming.scopes);
}
