#include "scan/result/scan.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/parallel.h"
#include "elf/elf_file.h"
#include "process/image/core/core.h"
#include "process/proc.h"
#include "scan/graph/build.h"
#include "scan/heap/walkers.h"
#include "scan/names/contents.h"
#include "scan/owners/owners.h"
#include "scan/result/paths.h"
#include "scan/result/tables.h"

static enum engine engine_of_mapped_file(const char *path, int descriptor)
{
    CLEANUP(elf_end_pointee) Elf *elf = descriptor >= 0 ? elf_open(descriptor) : NULL;
    return engine_of_file(path, elf);
}

static void describe_mappings(const struct process_image *image, struct scan_result *result)
{
    const struct image_region *program = image_region_at(image, image->program_entry);
    uint64_t most[MEMORY_CLASSES] = {0};
    ARRAY_FOR_EACH(region, &image->regions) {
        const struct image_file *file = region->file;
        const enum memory_class sort = region_class(region);
        if (file && region->is_executable && !result->engine)
            result->engine =
                engine_of_mapped_file(file->path, region == program ? file->descriptor : -1);
        if (file && region->resident > most[sort]) {
            most[sort] = region->resident;
            result->largest_mapping[sort] = scan_result_keep(result, file->path);
        }
    }
}

static void describe_process(const struct heap_graph *graph, const struct scan_request *request,
                             struct scan_result *result)
{
    const struct process_image *image = graph->image;
    const struct heap_layout *layout = &graph->layout;
    const struct residency parts = graph->residency;
    *result = (struct scan_result){
        .pid = image->pid,
        .snapshot = image->snapshot,
        .is_traced_only = !layout->allocator,
        .lacks_proof = !graph->proves_loss,
        .date = image->date,
        .is_partial = image->is_partial || layout->is_partial,
        .has_contents = request->wants_contents,
        .pause = image->pause,
        .time = image->time,
        .family = image->family,
        .charge = image->charge,
        .resident = {image->rss, parts.in_use, parts.free, parts.stacks, parts.files, parts.other},
        .free_bytes = layout->free_bytes,
        .top_bytes = layout->top_bytes,
        .arenas = layout->arenas,
    };
    result->process_name = scan_result_keep(result, image->name ?: "");
    result->allocator = scan_result_keep(result, layout->allocator ?: request->traced_allocator);
    describe_mappings(image, result);
    warnings_add_all(&result->warnings, &image->warnings);
    warnings_add_all(&result->warnings, &layout->warnings);
}

/* From the place where the group has most of its blocks: among its lost ones if most are lost, and
 * else among its holder's. */
static void add_samples(const struct heap_graph *graph, const struct outline *outline,
                        struct scan_result *result)
{
    AUTO_FREE struct outline_edge *fullest = must_alloc(result->groups.count + 1, sizeof *fullest);
    ARRAY_FOR_EACH(edge, &outline->edges) {
        const struct scan_group *group = &result->groups.items[edge->group];
        const struct outline_node *root = edge_root(outline, edge);
        if (edge->blocks > fullest[edge->group].blocks && root->is_lost == is_mostly_lost(group) &&
            (root->is_lost || root->owner == group->holder))
            fullest[edge->group] = *edge;
    }
    for (size_t i = 0; i < result->groups.count; i++) {
        unsigned char bytes[SAMPLE_WINDOW];
        if (fullest[i].example == NO_BLOCK ||
            !image_read_contents(graph->image,
                                 block_at(&graph->layout.blocks, fullest[i].example).start, bytes,
                                 MIN(fullest[i].size, sizeof bytes)))
            continue;
        AUTO_FREE char *sample = sample_of_contents(bytes, fullest[i].size);
        result->groups.items[i].sample = scan_result_keep(result, sample);
    }
}

/* Until the heap is described, each has its block's index for a kind. */
static block_fates find_traced(const struct block_table *traced, const struct heap_graph *graph)
{
    block_fates fates = {0};
    for (uint32_t i = 0; i < traced->list.count; i++) {
        const uint64_t start = block_at(traced, i).start;
        const uint32_t block = blocks_find_start(&graph->layout.blocks, start);
        if (block != NO_BLOCK)
            ARRAY_PUSH(&fates, (struct block_fate){start, block});
    }
    return fates;
}

/* A walk finds the older blocks too, and leaves freed memory out of the roots. But a program may
 * have an allocator of its own beside glibc's. */
static struct error *list_blocks(const struct process_image *image, struct block_table *traced,
                                 struct heap_graph *graph, block_fates *fates)
{
    struct error *error = graph_of_heap(image, graph);
    if (!traced)
        return error;
    blocks_index(traced);
    *fates = find_traced(traced, graph);
    if (error ||
        (2 * fates->count < traced->list.count && graph->layout.blocks.unlisted.blocks == 0)) {
        graph_deinit(graph);
        graph_of_blocks(image, traced, graph);
        ARRAY_FREE(fates);
        *fates = find_traced(&graph->layout.blocks, graph);
    }
    error_free(error);
    return NULL;
}

static void describe_heap(struct heap_graph *graph, struct mapped_files *files,
                          const struct scan_request *request, struct scan_result *result,
                          block_fates *fates)
{
    CLEANUP(block_types_deinit) struct block_types types;
    block_types_init(&types, files);
    CLEANUP(holders_deinit) struct holders holders;
    holders_init(&holders, graph, &types, result);
    CLEANUP(outline_deinit) struct outline outline;
    outline_init(&outline, &types);

    find_owners(graph, &holders, &outline);
    fill_tables(&outline, &types, result);
    add_paths(&outline, result);
    if (request->wants_contents)
        add_samples(graph, &outline, result);
    ARRAY_FOR_EACH(fate, fates) {
        const uint32_t edge = outline_edge_of(graph, &outline, fate->kind);
        fate->kind = outline.edges.items[edge].kind;
    }
    mapped_files_report(files, &result->warnings);
}

struct marking {
    struct heap_graph *graph;
    struct mapped_files *files;
};

static void mark_or_read_names(void *context, size_t index)
{
    const struct marking *marking = context;
    if (index == 0)
        graph_mark(marking->graph);
    else
        read_names_of_holders(marking->graph, marking->files);
}

struct error *scan_image(struct process_image *image, const struct scan_request *request,
                         struct scan_result *result, block_fates *fates)
{
    *result = (struct scan_result){0};
    block_fates none = {0};
    CLEANUP(graph_deinit) struct heap_graph graph = {0};
    TRY(list_blocks(image, request->traced, &graph, fates));
    graph_link(&graph, image, request->wants_contents);
    CLEANUP(mapped_files_deinit) struct mapped_files files;
    mapped_files_init(&files, image, request->names);
    run_in_parallel(2, mark_or_read_names, &(struct marking){&graph, &files});
    describe_process(&graph, request, result);
    describe_heap(&graph, &files, request, result, fates ?: &none);
    return NULL;
}

struct error *take_heap_image(struct image_request request, struct process_image *image)
{
    request.keep_records = keep_allocators_records;
    return take_image(&request, image);
}

struct error *read_heap_core(const char *path, struct process_image *image)
{
    return image_of_core(path, keep_allocators_records, image);
}

struct scan_result scan_counters(int32_t pid, const char *allocator)
{
    const int32_t tid = proc_live_thread(pid);
    const struct charge charge = read_charge(pid, true);
    const uint64_t other = proc_status_number(tid, "RssAnon");
    const uint64_t files = charge.whole[MEMORY_SHARED] + charge.whole[MEMORY_FILES];
    struct scan_result result = {.pid = pid,
                                 .is_traced_only = true,
                                 .snapshot = SNAPSHOT_NONE,
                                 .time = clock_now(),
                                 .family = proc_stack_base(tid),
                                 .charge = charge,
                                 .resident = {other + files, .files = files, .other = other}};
    AUTO_FREE char *name = proc_comm(pid);
    result.process_name = scan_result_keep(&result, name);

    AUTO_CLOSE int program = proc_open(tid, "exe");
    result.engine = engine_of_mapped_file("", program);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    ARRAY_FOR_EACH(mapping, &maps.mappings) {
        if (mapping->is_executable && !result.engine)
            result.engine = engine_of_file(mapping->path, NULL);
        allocator = allocator ?: other_allocator_of_library(mapping->path);
    }
    result.allocator = scan_result_keep(&result, allocator);
    return result;
}
