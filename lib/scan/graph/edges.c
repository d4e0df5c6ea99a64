#include "scan/graph/edges.h"

#include "base/io/parallel.h"
#include "base/io/room.h"
#include "scan/graph/looks.h"
#include "scan/graph/pointers.h"

#define PARTS_FOR_JOB 12
#define JOBS_FOR_CORE 8 /* in one round */
#define WORTH_RELEASING (8 * MIB)
#define NODE_BYTES (2 * sizeof(uint32_t) + sizeof(struct block_marks))
#define ROOM_FOR_JOB (4 * MIB)         /* enough if each of its words is a pointer */
#define ROOM_FOR_PAGES (3 * HUGE_PAGE) /* the tags, starts and edges may each begin one */
#define MAX_EDGES (UINT32_MAX / 2)

/* All that lies between two addresses. */
struct job {
    struct address_range range;
    const struct image_part *parts, *parts_end;
    struct found_edges of_blocks, of_roots;
    uint32_t first_block; /* of those that start in it */
    ARRAY(uint32_t) look_ids;
    struct look_set looks;
};

typedef ARRAY(struct job) job_array;

struct linking {
    struct heap_graph *graph;
    range_array modules;
    uint32_t memory_roots;
    struct process_image *releasable; /* the image, if it is large */
    job_array jobs, finished;         /* of this round, and of the one before */
    struct look_set looks;
};

/* The block or root that the pass is in, or comes to next. */
struct owner {
    struct address_range range;
    uint32_t node;
};

struct pass {
    const struct linking *linking;
    struct job *job;
    struct word_reader reader;
    struct looker looker;
    struct pointer_finder finder;
    struct owner block, root;
    size_t unheld; /* the first of the objects' ranges that is not behind it */
};

static void enter_block(struct pass *pass, uint32_t index)
{
    const struct heap_graph *graph = pass->linking->graph;
    const struct scan_block block = index < graph->count ? block_at(&graph->layout.blocks, index)
                                                         : (struct scan_block){UINT64_MAX, 0};
    pass->block.range = (struct address_range){block.start, block_end(block)};
    pass->block.node = index;
}

static void enter_root(struct pass *pass, uint32_t index)
{
    const struct root *root = &pass->linking->graph->roots.items[index];
    pass->root.range =
        index < pass->linking->memory_roots
            ? (struct address_range){root->start, root->start + root->count * WORD_SIZE}
            : (struct address_range){UINT64_MAX, UINT64_MAX};
    pass->root.node = index;
}

/* NULL for a word of the allocator's. */
static const struct owner *find_owner(struct pass *pass, uint64_t at)
{
    while (pass->block.range.end < at + WORD_SIZE)
        enter_block(pass, pass->block.node + 1);
    if (pass->block.range.start <= at)
        return &pass->block;
    while (pass->root.range.end <= at)
        enter_root(pass, pass->root.node + 1);
    return pass->root.range.start <= at ? &pass->root : NULL;
}

static bool begins_with_text(const struct job *job, uint32_t block)
{
    const uint32_t nth = block - job->first_block;
    return nth < job->look_ids.count &&
           job->looks.list.items[job->look_ids.items[nth]].begins_with_text;
}

static bool is_unheld(struct pass *pass, uint64_t at, struct pointer_place place)
{
    const struct objects *objects = &pass->linking->graph->objects;
    while (pass->unheld < objects->unheld.count && objects->unheld.items[pass->unheld].end <= at)
        pass->unheld++;
    return (pass->unheld < objects->unheld.count &&
            objects->unheld.items[pass->unheld].start <= at) ||
           (place.is_block && !may_be_reference(objects, place.node, place.word));
}

/* A word that is not kept is zero, and the pass comes only to its neighbours. */
static void take_word(struct pass *pass, uint64_t at, uint64_t before, uint64_t value)
{
    const struct owner *owner = find_owner(pass, at);
    if (!owner)
        return;
    const bool is_block = owner == &pass->block;
    struct pointer_place place = {(at - owner->range.start) / WORD_SIZE, owner->node, is_block,
                                  .follows_text =
                                      is_block && begins_with_text(pass->job, owner->node)};
    const struct objects *objects = &pass->linking->graph->objects;
    place.is_unheld = objects->notes && is_unheld(pass, at, place);
    const struct object_shape *shape = is_block ? shape_of_block(objects, place.node) : NULL;
    if (shape && (shape->is_built_in || shape->is_part)) {
        find_plain_pointer(&pass->finder, place, value);
        return;
    }
    const bool has_next = at + 2 * WORD_SIZE <= owner->range.end;
    find_pointers(&pass->finder, place, value, before == 0 && place.word > 0,
                  has_next ? read_word(&pass->reader, at + WORD_SIZE) : UINT64_MAX);
}

static void look_at_blocks_below(struct pass *pass, uint64_t end)
{
    const struct heap_graph *graph = pass->linking->graph;
    struct job *job = pass->job;
    for (uint32_t i = job->first_block + (uint32_t)job->look_ids.count; i < graph->count; i++) {
        const struct scan_block block = block_at(&graph->layout.blocks, i);
        if (block.start >= end)
            break;
        ARRAY_PUSH(&job->look_ids,
                   look_at_block(&pass->looker, block,
                                 graph->objects.notes ? graph->objects.notes[i].shape : 0));
    }
}

static void take_page(struct pass *pass, uint64_t start)
{
    look_at_blocks_below(pass, start + PAGE);
    const struct image_page *page = reader_page(&pass->reader, start);
    for (size_t i = 0; i < page->count; i++) {
        const size_t word = page->kept[i];
        if (page->words[word])
            take_word(pass, start + word * WORD_SIZE, word > 0 ? page->words[word - 1] : 0,
                      page->words[word]);
    }
}

static void do_job(const struct linking *linking, struct job *job)
{
    const struct heap_graph *graph = linking->graph;
    struct pass pass = {
        linking,
        job,
        .reader.image = graph->image,
        .looker = {&pass.reader, &graph->layout, &linking->modules, .looks = &job->looks},
        .finder = {graph, .found = {&job->of_roots, &job->of_blocks}},
        .unheld = ARRAY_COUNT_UP_TO(&graph->objects.unheld, end, job->range.start),
    };
    const root_array in_memory = {graph->roots.items, linking->memory_roots, 0};
    const uint32_t roots_before = (uint32_t)ARRAY_COUNT_UP_TO(&in_memory, start, job->range.start);
    job->first_block = blocks_count_below(&graph->layout.blocks, job->range.start);
    enter_block(&pass, job->first_block - (job->first_block > 0));
    enter_root(&pass, roots_before - (roots_before > 0));
    for (const struct image_part *part = job->parts; part < job->parts_end; part++)
        for (uint64_t at = 0; at < part->size; at += PAGE)
            take_page(&pass, part->start + at);
    look_at_blocks_below(&pass, job->range.end);
    finish_pointers(&pass.finder);
}

/* Until then, each node's end is where its own last edge is, or 0. */
static void fill_starts(struct edge_list *list, uint32_t nodes)
{
    for (uint32_t node = 1, start = 0; node <= nodes; node++)
        list->starts[node] = start = MAX(start, list->starts[node]);
    const size_t groups = nodes / NODES_FOR_GROUP + 2;
    list->group_starts = must_resize(NULL, groups, sizeof *list->group_starts);
    for (size_t group = 0; group < groups; group++)
        list->group_starts[group] = list->starts[MIN(group * NODES_FOR_GROUP, nodes)];
}

static void append_edges(struct edge_list *list, struct found_edges *found)
{
    for (size_t i = 0; i < found->nodes.count; i++)
        list->starts[found->nodes.items[i] + 1] = (uint32_t)(list->edges.count + i + 1);
    ARRAY_APPEND(&list->edges, found->edges.items, found->edges.count);
    ARRAY_FREE(&found->edges);
    ARRAY_FREE(&found->nodes);
}

static void append_job(struct linking *linking, struct job *job)
{
    struct heap_graph *graph = linking->graph;
    memset(&graph->of_blocks.starts[job->first_block + 1], 0,
           job->look_ids.count * sizeof *graph->of_blocks.starts);
    append_edges(&graph->of_blocks, &job->of_blocks);
    append_edges(&graph->of_roots, &job->of_roots);
    AUTO_FREE uint32_t *ids = must_alloc(job->looks.list.count + 1, sizeof *ids);
    for (size_t i = 0; i < job->looks.list.count; i++)
        ids[i] = look_set_intern(&linking->looks, &job->looks.list.items[i]);
    for (size_t i = 0; i < job->look_ids.count; i++)
        graph->tags[job->first_block + i] =
            (struct block_tag){.id = ids[job->look_ids.items[i]] & TAG_IDS};
    ARRAY_FREE(&job->look_ids);
    look_set_deinit(&job->looks);
}

/* Together they cover all addresses, even if there is no part. */
static struct job nth_job(const part_array *parts, size_t number)
{
    const size_t first = number * PARTS_FOR_JOB;
    const size_t end = MIN(first + PARTS_FOR_JOB, parts->count);
    return (struct job){{first > 0 ? parts->items[first].start : 0,
                         end < parts->count ? parts->items[end].start : UINT64_MAX},
                        parts->items + first,
                        .parts_end = parts->items + end};
}

/* One core puts away the round before, while the others begin. */
static void work_on_round(void *context, size_t index)
{
    struct linking *linking = context;
    if (index > 0) {
        do_job(linking, &linking->jobs.items[index - 1]);
        return;
    }
    ARRAY_FOR_EACH(job, &linking->finished)
        append_job(linking, job);
    if (linking->releasable && linking->finished.count > 0)
        image_release_parts(linking->releasable, linking->finished.items->range.start,
                            ARRAY_LAST(&linking->finished)->range.end);
}

/* Those of the round before take as much again as they are put away. */
static size_t count_affordable_jobs(const struct linking *linking)
{
    const struct heap_graph *graph = linking->graph;
    if (MAX(graph->of_blocks.edges.count, graph->of_roots.edges.count) > MAX_EDGES)
        return 0;
    const uint64_t room = memory_room();
    const size_t shares =
        (room - MIN(room, MIN(ROOM_FOR_PAGES, graph->count * NODE_BYTES))) / ROOM_FOR_JOB;
    return MIN(usable_cores() * JOBS_FOR_CORE, shares - MIN(shares, linking->finished.count));
}

/* It ends with a round that has nothing to do or to put away. */
static bool link_memory(struct linking *linking)
{
    const struct heap_graph *graph = linking->graph;
    const size_t total = MAX((graph->image->parts.count + PARTS_FOR_JOB - 1) / PARTS_FOR_JOB, 1);
    size_t next = 0;
    do {
        const job_array spent = linking->finished;
        linking->finished = linking->jobs;
        linking->jobs = (job_array){spent.items, 0, spent.capacity};
        const size_t most = count_affordable_jobs(linking);
        while (linking->jobs.count < most && next < total)
            ARRAY_PUSH(&linking->jobs, nth_job(&graph->image->parts, next++));
        run_in_parallel(linking->jobs.count + 1, work_on_round, linking);
    } while (linking->jobs.count + linking->finished.count > 0);
    ARRAY_FREE(&linking->jobs);
    ARRAY_FREE(&linking->finished);
    return next == total;
}

static void add_blocks_in_transit(const struct heap_graph *graph, struct found_edges *found,
                                  struct pointer_place place)
{
    const struct block_table *table = &graph->layout.blocks;
    ARRAY_FOR_EACH(range, &graph->layout.in_transit)
        if (range->thread == graph->roots.items[place.node].thread)
            for (uint32_t i = blocks_count_below(table, range->start);
                 i < graph->count && block_at(table, i).start < range->end; i++)
                add_edge(found, place, EDGE_WEAK, i);
}

static void link_other_roots(struct linking *linking)
{
    struct heap_graph *graph = linking->graph;
    struct found_edges found = {0};
    struct pointer_finder finder = {graph, .found = {&found}};
    for (uint32_t i = linking->memory_roots; i < graph->roots.count; i++) {
        const struct root *root = &graph->roots.items[i];
        const struct pointer_place place = {.node = i};
        for (size_t word = 0; word < root->count; word++)
            find_plain_pointer(&finder, place, root->words[word]);
        finish_pointers(&finder);
        add_blocks_in_transit(graph, &found, place);
    }
    append_edges(&graph->of_roots, &found);
}

static void list_dead_stacks(struct heap_graph *graph)
{
    uint64_t words = 0;
    for (uint32_t i = 0; i < graph->roots.count; i++) {
        struct root *root = &graph->roots.items[i];
        if (words + root->count > UINT32_MAX)
            root->dead_words = 0;
        if (root->dead_words > 0)
            ARRAY_PUSH(&graph->dead_stacks,
                       (struct dead_stack){root->start, root->start + root->count * WORD_SIZE, i,
                                           (uint32_t)words});
        words += root->dead_words;
    }
}

bool find_edges(struct heap_graph *graph, struct process_image *image)
{
    const uint32_t roots = (uint32_t)graph->roots.count;
    const uint64_t releasable = image_releasable_bytes(image);
    const bool releases = releasable > WORTH_RELEASING;
    if (graph->count * NODE_BYTES > saturating_add(memory_room(), releases ? releasable : 0))
        return false;
    /* Each job clears its own part. calloc might touch all before any of the image is released. */
    graph->tags = must_resize(NULL, graph->count, sizeof *graph->tags);
    graph->of_blocks.starts = must_resize(NULL, graph->count + 1, sizeof *graph->of_blocks.starts);
    graph->of_blocks.starts[0] = 0;
    graph->of_roots.starts = must_alloc(roots + 1, sizeof *graph->of_roots.starts);
    list_dead_stacks(graph);

    struct linking linking = {graph, find_module_ranges(image),
                              .releasable = releases ? image : NULL};
    while (linking.memory_roots < roots &&
           graph->roots.items[linking.memory_roots].kind != ROOT_REGISTERS)
        linking.memory_roots++;
    const bool has_room = link_memory(&linking);
    if (has_room) {
        link_other_roots(&linking);
        fill_starts(&graph->of_blocks, graph->count);
        fill_starts(&graph->of_roots, roots);
        ARRAY_APPEND(&graph->looks, linking.looks.list.items, linking.looks.list.count);
    }
    look_set_deinit(&linking.looks);
    ARRAY_FREE(&linking.modules);
    return has_room;
}

static void edge_list_deinit(struct edge_list *list)
{
    ARRAY_FREE(&list->edges);
    free(list->starts);
    free(list->group_starts);
    *list = (struct edge_list){0};
}

void drop_edges(struct heap_graph *graph)
{
    edge_list_deinit(&graph->of_blocks);
    edge_list_deinit(&graph->of_roots);
    ARRAY_FREE(&graph->dead_stacks);
    ARRAY_FREE(&graph->looks);
    free(graph->tags);
    graph->tags = NULL;
}
