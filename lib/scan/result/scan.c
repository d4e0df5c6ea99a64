#include "scan/result/scan.h"

#include "base/io/room.h"
#include "process/image/live.h"
#include "scan/graph/build.h"
#include "scan/graph/residency.h"
#include "scan/names/contents.h"
#include "scan/result/paths.h"
#include "scan/result/tables.h"

#include <math.h>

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
        .program_entry = image->program_entry,
        .resident = {image->rss, parts.in_use, parts.free, parts.stacks, parts.files, parts.other},
        .free_bytes = layout->free_bytes,
        .top_bytes = layout->top_bytes,
        .arenas = layout->arenas,
        .in_use_per_second = NAN,
        .lost_per_second = NAN,
        .free_per_second = NAN,
        .resident_per_second = NAN,
    };
    result->process_name = scan_result_keep(result, image->name ?: "");
    result->allocator = scan_result_keep(result, layout->allocator ?: request->given_allocator);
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
    ARRAY_FOR_EACH(block, &blocks->list) {
        const struct outline_edge *edge = &outline->edges.items[*edges++];
        const struct outline_node *root = edge_root(outline, edge);
        ARRAY_PUSH(fates, (struct block_fate){block->start, edge->group, root->owner & INT32_MAX,
                                              root->is_lost});
    }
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
