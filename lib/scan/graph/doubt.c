#include "scan/graph/doubt.h"

#include "plan/binary.h"
#include "scan/graph/flood.h"
#include "scan/graph/lost.h"

#include <fcntl.h>

#define SMALLEST_SIGNAL_STACK 2048

/* How many pointers are unread, and why. */
struct doubt {
    uint64_t to_any, to_signal_stacks;
    const char *cause;
};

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
    for (uint32_t i = 0; i < graph->count; i++)
        has_large_block |= graph->marks[i].state == BLOCK_UNSEEN &&
                           look_of(graph, i)->size >= SMALLEST_SIGNAL_STACK;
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
        uint64_t *count = structure->largest >= SMALLEST_SIGNAL_STACK && left.to_signal_stacks > 0
                              ? &left.to_signal_stacks
                              : &left.to_any;
        if (*count > 0) {
            --*count;
            structures->items[kept++] = *structure;
        }
    }
    structures->count = kept;
}

void mark_lost_unless_doubtful(struct heap_graph *graph)
{
    const struct doubt doubt = measure_doubt(graph);
    AUTO_FREE structure_array structures = {0};
    mark_lost(graph, doubt.cause ? &structures : NULL);
    if (structures.count == 0)
        return;
    keep_doubtful(&structures, doubt);
    unmark_lost(graph);
    CLEANUP(flood_deinit) struct flood flood = {graph, BLOCK_UNPROVEN, .measures = true};
    ARRAY_FOR_EACH(structure, &structures)
        flood_from_block(&flood, structure->head);
    flood_finish(&flood);
    mark_lost(graph, NULL);
    graph->layout.is_partial = true;
    graph->proves_loss = doubt.to_any < ANY_NUMBER;
    warnings_add(&graph->layout.warnings,
                 "no pointer was found to %s in %s block%s, which %s not proven lost: %s",
                 format_bytes((double)flood.bytes).text, format_count(flood.blocks).text,
                 plural(flood.blocks), flood.blocks == 1 ? "is" : "are", doubt.cause);
}
