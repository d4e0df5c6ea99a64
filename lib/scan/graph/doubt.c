#include "scan/graph/doubt.h"

#include "plan/binary.h"
#include "scan/graph/lost.h"
#include "scan/graph/search.h"

#include <fcntl.h>

#define SMALLEST_SIGNAL_STACK 2048

struct structure {
    uint64_t head_size, bytes;
    uint32_t head;
    bool has_large_block; /* which could be a signal stack */
};

typedef ARRAY(struct structure) structure_array;

/* How many pointers are unread, and why. */
struct doubt {
    uint64_t to_any, to_signal_stacks;
    const char *cause;
};

static structure_array list_structures(const struct heap_graph *graph)
{
    structure_array structures = {0};
    for (size_t i = graph->held_count; i < graph->layout.blocks.list.count; i++) {
        const uint32_t index = graph->order[i];
        const uint64_t size = graph->layout.blocks.list.items[index].size;
        if (graph->links[index].parent == NO_BLOCK || structures.count == 0)
            ARRAY_PUSH(&structures, (struct structure){size, .head = index});
        ARRAY_LAST(&structures)->bytes += size;
        ARRAY_LAST(&structures)->has_large_block |= size >= SMALLEST_SIGNAL_STACK;
    }
    return structures;
}

static int compare_structures(const void *left, const void *right)
{
    const struct structure *a = left;
    const struct structure *b = right;
    return COMPARE(a->head_size, b->head_size) ?: COMPARE(b->bytes, a->bytes);
}

/* The C library only defines the function. A stripped static program does not tell. */
static bool may_set_signal_stack(const struct process_image *image, const struct image_file *file)
{
    struct binary *binary = binary_create(file->path, fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0));
    if (!binary)
        return false;
    const struct function_symbol *defined = binary_find_function(binary, "sigaltstack");
    bool may = binary_mentions(binary, (const char *[]){"sigaltstack", NULL})
                   ? !defined || !defined->is_exported || image->loader_base == 0
                   : image->loader_base == 0 && !binary->has_symbol_table;
    binary_destroy(binary);
    return may;
}

static bool may_have_lost_signal_stack(const struct heap_graph *graph)
{
    bool has_large_block = false;
    ARRAY_FOR_EACH(block, &graph->layout.blocks.list)
        has_large_block |= block_is_lost(block) && block->size >= SMALLEST_SIGNAL_STACK;
    ARRAY_FOR_EACH(file, &graph->image->files)
        if (has_large_block && (*file)->descriptor >= 0 &&
            may_set_signal_stack(graph->image, *file))
            return true;
    return false;
}

static struct doubt measure_doubt(const struct heap_graph *graph)
{
    const struct process_image *image = graph->image;
    struct doubt doubt = {0};
    ARRAY_FOR_EACH(words, &image->unread_words) {
        doubt.cause = words->count > doubt.to_any ? words->cause : doubt.cause;
        doubt.to_any += words->count;
    }
    if (!image->has_signal_stacks && may_have_lost_signal_stack(graph)) {
        doubt.to_signal_stacks = image->threads.count;
        doubt.cause = doubt.cause
                          ?: "one may be a signal stack, which only a live scan can tell, as root "
                             "on Linux 6.1 with BTF";
    }
    return doubt;
}

static void keep_doubtful(structure_array *structures, struct doubt doubt)
{
    ARRAY_SORT(structures, compare_structures);
    struct doubt left = doubt;
    uint64_t size = 0;
    size_t kept = 0;
    ARRAY_FOR_EACH(structure, structures) {
        left = structure->head_size == size ? left : doubt;
        size = structure->head_size;
        uint64_t *count = structure->has_large_block && left.to_signal_stacks > 0
                              ? &left.to_signal_stacks
                              : &left.to_any;
        if (*count > 0) {
            --*count;
            structures->items[kept++] = *structure;
        }
    }
    structures->count = kept;
}

/* Returns their bytes, with all that they lead to. */
static uint64_t mark_unproven_from(struct heap_graph *graph, const structure_array *structures)
{
    struct scan_block *blocks = graph->layout.blocks.list.items;
    for (size_t i = graph->held_count; i < graph->layout.blocks.list.count; i++) {
        blocks[graph->order[i]].state = BLOCK_UNSEEN;
        graph->links[graph->order[i]] = (struct link){NO_BLOCK, 0};
    }
    struct search search;
    search_init(&search, graph, SEARCH_STRONG, BLOCK_UNPROVEN);
    ARRAY_FOR_EACH(structure, structures)
        search_enqueue(&search, structure->head);
    search_finish(&search);
    graph->unproven_count = search.queued - graph->held_count;
    uint64_t bytes = 0;
    for (size_t i = graph->held_count; i < search.queued; i++)
        bytes += blocks[graph->order[i]].size;
    return bytes;
}

void allow_for_unread_words(struct heap_graph *graph)
{
    const struct doubt doubt = measure_doubt(graph);
    if (!doubt.cause || graph->held_count == graph->layout.blocks.list.count)
        return;
    AUTO_FREE structure_array structures = list_structures(graph);
    keep_doubtful(&structures, doubt);
    const uint64_t bytes = mark_unproven_from(graph, &structures);
    mark_lost(graph);
    graph->layout.is_partial = true;
    warnings_add(&graph->layout.warnings,
                 "no pointer was found to %s in %s block%s, which %s not proven lost: %s",
                 format_bytes((double)bytes).text, format_count(graph->unproven_count).text,
                 plural(graph->unproven_count), graph->unproven_count == 1 ? "is" : "are",
                 doubt.cause);
}
