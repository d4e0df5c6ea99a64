#include "scan/result/scan.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "elf/elf_file.h"
#include "process/image/live.h"
#include "process/proc.h"
#include "scan/graph/build.h"
#include "scan/graph/residency.h"
#include "scan/names/contents.h"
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
    struct residency parts = measure_residency(image, layout);
    *result = (struct scan_result){
        .pid = image->pid,
        .is_from_core = image->is_core,
        .is_traced_only = request->given != NULL,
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
    result->allocator = scan_result_keep(result, layout->allocator ?: request->given_allocator);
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
        uint64_t start = graph->layout.blocks.list.items[fullest[i].example].start;
        if (!image_read(graph->image, start, bytes, MIN(fullest[i].size, sizeof bytes)))
            continue;
        AUTO_FREE char *sample = sample_of_contents(bytes, fullest[i].size);
        result->groups.items[i].sample = scan_result_keep(result, sample);
    }
}

static void list_fates(const struct block_table *blocks, const struct outline *outline,
                       const uint32_t *edges, block_fates *fates)
{
    ARRAY_RESERVE(fates, blocks->list.count);
    ARRAY_FOR_EACH(block, &blocks->list)
        ARRAY_PUSH(fates, (struct block_fate){block->start, outline->edges.items[*edges++].kind});
}

static void describe_heap(const struct heap_graph *graph, const struct scan_request *request,
                          struct scan_result *result, block_fates *fates)
{
    const struct block_table *blocks = &graph->layout.blocks;
    CLEANUP(mapped_files_deinit) struct mapped_files files;
    mapped_files_init(&files, graph->image, request->symfs);
    CLEANUP(block_types_deinit) struct block_types types;
    block_types_init(&types, &files);

    /* All that is kept for each block: first its type, and then its edge in the outline. */
    AUTO_FREE uint32_t *ids = must_alloc(blocks->list.count + 1, sizeof *ids);
    type_by_contents(&types, blocks, ids);
    CLEANUP(holders_deinit) struct holders holders;
    holders_init(&holders, graph, &files, ids, result);
    CLEANUP(outline_deinit) struct outline outline;
    outline_init(&outline, &types, &holders, ids);

    holders_tell_apart(&holders);
    fill_tables(&outline, &types, result);
    add_paths(&outline, result);
    if (request->wants_contents)
        add_samples(graph, &outline, result);
    if (fates)
        list_fates(blocks, &outline, ids, fates);
    mapped_files_report(&files, &result->warnings);
}

struct error *scan_image(const struct process_image *image, const struct scan_request *request,
                         struct scan_result *result, block_fates *fates)
{
    *result = (struct scan_result){0};
    if (fates)
        *fates = (block_fates){0};
    CLEANUP(graph_deinit) struct heap_graph graph = {0};
    TRY(request->given ? graph_of_blocks(image, request->given, &graph)
                       : graph_of_heap(image, &graph));
    if (fates && memory_room() < graph.layout.blocks.list.count * 2 * sizeof *fates->items)
        return error_new("the machine or perf-leak's control group has too little memory left to "
                         "match the heap's blocks with the trace");
    describe_process(&graph, request, result);
    describe_heap(&graph, request, result, fates);
    return NULL;
}

struct error *scan_process(int32_t pid, nanoseconds max_pause, const struct scan_request *request,
                           struct scan_result *result)
{
    *result = (struct scan_result){0};
    CLEANUP(image_deinit) struct process_image image = {0};
    TRY(image_of_process(pid, max_pause, &image));
    return scan_image(&image, request, result, NULL);
}

struct scan_result scan_counters(int32_t pid, const char *allocator)
{
    const int32_t tid = proc_live_thread(pid);
    const struct charge charge = read_charge(pid, true);
    const uint64_t other = proc_status_number(tid, "RssAnon");
    const uint64_t files = charge.whole[MEMORY_SHARED] + charge.whole[MEMORY_FILES];
    struct scan_result result = {.pid = pid,
                                 .is_traced_only = true,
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
