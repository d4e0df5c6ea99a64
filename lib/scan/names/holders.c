#include "scan/names/holders.h"

#include "process/image/reader.h"

#include "base/text.h"
#include "scan/names/spans.h"
#include "scan/names/variables.h"

#include <inttypes.h>

enum {
    MAX_HOLDERS = 1 << 16 /* later variables count as their module's */
};

#define IN_THREAD " (thread " /* after the name of a local variable */
#define IN_ARRAY "[]."

static struct mapped_file *file_of_root(const struct mapped_files *files, const struct root *root)
{
    struct mapped_file *file =
        root->kind == ROOT_MODULE ? mapped_file_before(files, root->start) : NULL;
    return file && file->file == root->file ? file : NULL;
}

void read_names_of_holders(const struct heap_graph *graph, const struct mapped_files *files)
{
    for (uint32_t i = 0; i < graph->roots.count && graph->has_edges; i++) {
        struct mapped_file *file = file_of_root(files, &graph->roots.items[i]);
        struct edges edges = edges_of(&graph->of_roots, i);
        if (file && edges_next(&edges) && mapped_file_read_symbols(file))
            mapped_file_read_debug_data(file);
    }
}

/* Of all the root's pointers, and not only of those that reached a block first: so that a span is
 * the same in the next scan. */
static void add_unnamed(const struct holders *holders, uint32_t index, struct block_types *types,
                        unnamed_pointers *unnamed)
{
    const struct root *root = &holders->graph->roots.items[index];
    struct mapped_file *file = file_of_root(holders->files, root);
    const struct symbol *symbol = NULL;
    struct edges edges = edges_of(&holders->graph->of_roots, index);
    for (const struct edge *edge; file && (edge = edges_next(&edges));) {
        if (!is_plain_edge(edge))
            continue;
        mapped_file_read_symbols(file);
        const uint64_t at = root->start + edge_word(&edges) * WORD_SIZE;
        if (!symbol || at - file->bias - symbol->address >= symbol->size)
            symbol = symbol_table_find(&file->names->variables, at - file->bias);
        if (symbol)
            continue;
        const struct block_look *look = look_of(holders->graph, edge->target);
        const uint32_t type = type_by_look(types, look);
        ARRAY_PUSH(unnamed, (struct unnamed_pointer){at, type ?: hash_number(look->size),
                                                     type ? 0 : look->size});
    }
}

void holders_init(struct holders *holders, const struct heap_graph *graph,
                  struct block_types *types, struct scan_result *result)
{
    *holders = (struct holders){.graph = graph, .files = types->files, .result = result};
    AUTO_FREE unnamed_pointers unnamed = {0};
    for (uint32_t i = 0; i < graph->roots.count && graph->has_edges; i++)
        add_unnamed(holders, i, types, &unnamed);
    find_spans(unnamed.items, unnamed.count, &holders->spans);
}

void holders_deinit(struct holders *holders)
{
    string_set_deinit(&holders->keys);
    ARRAY_FREE(&holders->spans);
    ARRAY_FREE(&holders->thread_locals);
    frame_cache_deinit(&holders->frames);
    ARRAY_FREE(&holders->locals);
}

static uint32_t intern_holder(struct holders *holders, struct scan_holder holder)
{
    struct scan_result *result = holders->result;
    holder.name = scan_result_keep(result, holder.name);
    holder.module = scan_result_keep(result, holder.module);
    uint64_t key[] = {(uintptr_t)holder.name, (uintptr_t)holder.module, holder.offset};
    uint32_t id = string_set_intern(&holders->keys, key, sizeof key);
    if (id == result->holders.count) {
        holder.detail = scan_result_keep(result, holder.detail);
        ARRAY_PUSH(&result->holders, holder);
    }
    return id;
}

static struct holding whole_root(struct holders *holders, const struct root *root,
                                 struct scan_holder holder)
{
    return (struct holding){root, root->start, UINT64_MAX, intern_holder(holders, holder), NULL};
}

static struct address_range span_around(const struct holders *holders, uint64_t at)
{
    size_t count = ARRAY_COUNT_UP_TO(&holders->spans, start, at);
    return count > 0 && at < holders->spans.items[count - 1].end
               ? holders->spans.items[count - 1]
               : (struct address_range){at, at + WORD_SIZE};
}

/* `base` is where the file's addresses, or its thread-local offsets, count from. */
static struct holding hold_variable(struct holders *holders, const struct root *root,
                                    struct mapped_file *file, uint64_t base, uint64_t at)
{
    bool is_local = root->kind == ROOT_TLS;
    struct scan_holder holder = {is_local ? HOLDER_THREAD_LOCAL : HOLDER_VARIABLE,
                                 .module = file->module->path};
    struct variable variable = {0};
    if (!find_variable(file, at - base, is_local, &variable)) {
        struct address_range span = span_around(holders, at);
        variable.start = span.start - base;
        variable.size = span.end - span.start;
        variable.name = must_format("%s+%s0x%" PRIx64, path_basename(holder.module),
                                    is_local ? "tls+" : "", variable.start);
    }
    AUTO_FREE char *name = variable.name;
    AUTO_FREE char *detail = variable.detail;
    holder.name = name;
    holder.detail = detail;
    holder.offset = variable.start;
    holder.size = variable.size;
    return (struct holding){root, base + variable.start, variable.size,
                            intern_holder(holders, holder), variable.shape};
}

static struct holding hold_in_module(struct holders *holders, const struct root *root, uint64_t at)
{
    struct mapped_file *file = file_of_root(holders->files, root);
    if (file && holders->result->holders.count < MAX_HOLDERS) {
        mapped_file_open(file);
        return hold_variable(holders, root, file, file->bias, at);
    }
    const char *path = root->file ? root->file->path : NULL;
    AUTO_FREE char *name = must_format("the data of %s", path ? path_basename(path) : "a module");
    return whole_root(holders, root, (struct scan_holder){HOLDER_MEMORY, name, .module = path});
}

static struct holding hold_in_thread_local(struct holders *holders, const struct root *root,
                                           uint64_t at)
{
    if (!holders->has_thread_locals)
        find_thread_local_blocks(holders->files, &holders->thread_locals);
    holders->has_thread_locals = true;
    uint64_t thread_pointer = holders->graph->image->threads.items[root->thread].thread_pointer;
    ARRAY_FOR_EACH(block, &holders->thread_locals) {
        uint64_t base = thread_pointer + block->distance;
        if (at - base < block->size && holders->result->holders.count < MAX_HOLDERS)
            return hold_variable(holders, root, block->file, base, at);
    }
    struct scan_holder holder = {
        HOLDER_THREAD_LOCAL, "thread-local storage",
        .detail = "pthread_setspecific, or the variables of a library opened with dlopen"};
    return (struct holding){root, at, WORD_SIZE, intern_holder(holders, holder), NULL};
}

static struct holding hold_in_thread(struct holders *holders, const struct root *root)
{
    const struct process_image *image = holders->graph->image;
    const struct image_thread *thread = &image->threads.items[root->thread];
    AUTO_FREE char *name = must_format("thread %d", thread->tid);
    const char *own_name = image_is_core(image) ? NULL : thread->name;
    const char *detail = thread->tid == image->pid ? "the main thread" : own_name;
    return whole_root(holders, root, (struct scan_holder){HOLDER_THREAD, name, .detail = detail});
}

static struct holding hold_in_stack(struct holders *holders, const struct root *root, uint64_t at)
{
    const struct image_thread *thread = &holders->graph->image->threads.items[root->thread];
    if (holders->unwound != thread)
        find_locals(&holders->frames, holders->files, thread, &holders->locals);
    holders->unwound = thread;

    struct variable variable;
    if (holders->result->holders.count >= MAX_HOLDERS ||
        !find_local_variable(&holders->locals, at, &variable)) {
        size_t before = ARRAY_COUNT_UP_TO(&holders->locals, address, at);
        uint64_t end =
            before < holders->locals.count ? holders->locals.items[before].address : UINT64_MAX;
        return (struct holding){root, at, end - at, hold_in_thread(holders, root).holder, NULL};
    }
    AUTO_FREE char *name = variable.name;
    AUTO_FREE char *detail = variable.detail;
    must_append(&name, "", IN_THREAD "%d)", thread->tid);
    uint32_t holder =
        intern_holder(holders, (struct scan_holder){HOLDER_THREAD, name, .detail = detail});
    return (struct holding){root, variable.start, variable.size, holder, variable.shape};
}

static struct holding hold_in_memory(struct holders *holders, const struct root *root)
{
    const struct image_region *region = image_region_at(holders->graph->image, root->start);
    struct scan_holder holder = {HOLDER_MEMORY, .name = "anonymous memory"};
    if (region && region->file) {
        holder.module = region->file->path;
        holder.name = path_basename(holder.module);
    }
    return whole_root(holders, root, holder);
}

static struct holding find_holding(struct holders *holders, const struct root *root, uint64_t at)
{
    if (root->place)
        return whole_root(holders, root,
                          (struct scan_holder){HOLDER_VARIABLE, root->place->name,
                                               root->place->file, .detail = root->place->detail});
    if (root->kind == ROOT_MODULE)
        return hold_in_module(holders, root, at);
    if (root->kind == ROOT_KERNEL)
        return whole_root(holders, root, (struct scan_holder){HOLDER_KERNEL, .name = root->keeper});
    if (root->kind == ROOT_OTHER || root->thread == NO_THREAD)
        return hold_in_memory(holders, root);
    if (root->kind == ROOT_STACK)
        return hold_in_stack(holders, root, at);
    return root->kind == ROOT_TLS ? hold_in_thread_local(holders, root, at)
                                  : hold_in_thread(holders, root);
}

const struct holding *holding_at(struct holders *holders, const struct root *root, uint64_t word)
{
    const uint64_t at = root->start + word * WORD_SIZE;
    struct holding *holding = &holders->latest;
    if (holding->root != root || at - holding->start >= holding->size)
        *holding = find_holding(holders, root, at);
    return holding;
}

uint32_t holder_of_member(struct holders *holders, uint32_t outer, const char *path,
                          bool is_in_array, const struct field *member)
{
    if (holders->result->holders.count >= MAX_HOLDERS)
        return NO_ID;
    const struct scan_holder *whole = &holders->result->holders.items[outer];
    const char *rest = strstr(whole->name, IN_THREAD) ?: strchr(whole->name, '\0');
    AUTO_FREE char *name = must_format("%.*s%s%s%s%s", (int)(rest - whole->name), whole->name, path,
                                       is_in_array ? IN_ARRAY : "->", member->name, rest);
    AUTO_FREE char *detail = shape_spelling(member->shape);
    return intern_holder(holders, (struct scan_holder){whole->kind, name, whole->module, detail,
                                                       .offset = whole->offset});
}

void name_holders_element(struct scan_result *result, uint32_t holder, uint32_t element)
{
    const char **name = &result->holders.items[holder].name;
    const char *brackets = strstr(*name, IN_ARRAY);
    AUTO_FREE char *exact =
        must_format("%.*s%" PRIu32 "%s", (int)(brackets + 1 - *name), *name, element, brackets + 1);
    *name = scan_result_keep(result, exact);
}

uint32_t holder_of_unheld(struct holders *holders, enum block_state state)
{
    if (state == BLOCK_GARBAGE)
        return intern_holder(holders, (struct scan_holder){HOLDER_GARBAGE, .name = "garbage"});
    return intern_holder(
        holders,
        (struct scan_holder){HOLDER_UNKNOWN, "unknown",
                             .detail = holders->graph->has_edges
                                           ? NULL
                                           : "there was no memory to follow the pointers"});
}

static uint32_t name_id(struct string_set *names, const struct scan_holder *holder)
{
    const char *key[] = {holder->name, holder->module};
    return string_set_intern(names, key, sizeof key);
}

void holders_tell_apart(struct holders *holders)
{
    struct scan_result *result = holders->result;
    CLEANUP(string_set_deinit) struct string_set names = {0};
    AUTO_FREE uint32_t *uses = must_alloc(result->holders.count + 1, sizeof *uses);
    ARRAY_FOR_EACH(holder, &result->holders)
        uses[name_id(&names, holder)]++;
    ARRAY_FOR_EACH(holder, &result->holders) {
        if (uses[name_id(&names, holder)] > 1) {
            AUTO_FREE char *name = must_format("%s@0x%" PRIx64, holder->name, holder->offset);
            holder->name = scan_result_keep(result, name);
        }
    }
}
