#include "scan/graph/build.h"

#include "scan/graph/doubt.h"
#include "scan/graph/lost.h"
#include "scan/graph/mark.h"
#include "scan/graph/other_allocator.h"
#include "scan/graph/residency.h"
#include "scan/heap/walkers.h"

#define ADDRESS_BITS 47 /* unless a process asks for more; the rest of a word may be a tag */
/* Less than this is what the C library takes for itself, beside another allocator. */
#define TOKEN_HEAP (256 * KIB)

static void mark_unproven(struct heap_graph *graph)
{
    struct block_table *table = &graph->layout.blocks;
    for (uint32_t i = 0; i < table->list.count; i++) {
        if (table->list.items[i].state == BLOCK_UNSEEN) {
            table->list.items[i].state = BLOCK_UNPROVEN;
            graph->order[graph->held_count + graph->unproven_count++] = i;
        }
    }
}

static void mark(struct heap_graph *graph)
{
    const struct block_table *table = &graph->layout.blocks;
    graph->address_mask = (UINT64_C(1) << ADDRESS_BITS) - 1;
    while (graph->address_mask < table->highest)
        graph->address_mask = graph->address_mask << 1 | 1;
    graph->order = must_alloc(table->list.count, sizeof *graph->order);
    graph->links = must_resize(NULL, table->list.count, sizeof *graph->links);
    for (size_t i = 0; i < table->list.count; i++)
        graph->links[i] = (struct link){NO_BLOCK, 0};

    find_roots(graph->image, &graph->layout, &graph->roots);
    mark_held(graph);
    if (graph->image->is_partial || graph->layout.is_in_doubt) {
        mark_unproven(graph);
    } else {
        mark_lost(graph);
        allow_for_unread_words(graph);
    }
}

/* Refuses a heap that is not glibc's. A process can also have both, and then gets a warning. */
static struct error *check_allocator(const struct process_image *image, struct heap_layout *layout)
{
    const struct residency residency = measure_residency(image, layout);
    const bool is_token = residency.in_use < TOKEN_HEAP;
    const char *other =
        is_token || residency.other > residency.in_use ? find_other_allocator(image) : NULL;
    if (other && !is_token)
        warnings_add(
            &layout->warnings,
            "the process also has %s, whose memory is counted as other and not searched for "
            "lost blocks",
            other);
    if (layout->allocator && !(other && is_token))
        return NULL;

    const char *remedy = "`perf-leak hunt` follows its growth all the same";
    struct error *error =
        other ? error_new("the heap is %s's, and only glibc's can be walked; %s", other, remedy)
        : image->is_partial
            ? error_new("no heap of glibc's is in what could be read: %s",
                        image->warnings.messages.count ? image->warnings.messages.items[0] : "")
            : error_new("no heap of glibc's was found: the allocator is another one, or an unknown "
                        "release, or its books are corrupt; %s",
                        remedy);
    error->code = GRAPH_OTHER_ALLOCATOR;
    return error;
}

static struct error *check_room(const struct block_table *table)
{
    if (table->dropped_blocks == 0)
        return NULL;
    const uint64_t count = table->list.count + table->dropped_blocks;
    uint64_t bytes = table->dropped_bytes;
    ARRAY_FOR_EACH(block, &table->list)
        bytes += block->size;
    const double each = sizeof(struct scan_block) + GRAPH_BYTES_PER_BLOCK;
    return error_new("the heap has about %s in %s blocks. Searching them takes %s beside the copy, "
                     "and the machine or perf-leak's control group can spare only %s; run it "
                     "outside that group, or raise the limit",
                     format_bytes((double)bytes).text, format_count(count).text,
                     format_bytes(each * (double)count).text,
                     format_bytes(each * (double)table->affordable).text);
}

struct error *graph_of_heap(const struct process_image *image, struct heap_graph *graph)
{
    *graph = (struct heap_graph){.image = image};
    walk_heap(image, &graph->layout);
    struct error *error =
        check_room(&graph->layout.blocks) ?: check_allocator(image, &graph->layout);
    if (error)
        graph_deinit(graph);
    else
        mark(graph);
    return error;
}

struct error *graph_of_blocks(const struct process_image *image, struct block_table *blocks,
                              struct heap_graph *graph)
{
    *graph = (struct heap_graph){.image = image, .layout.blocks = *blocks};
    *blocks = (struct block_table){0};
    TRY(check_room(&graph->layout.blocks));
    blocks_index(&graph->layout.blocks);
    claim_allocators_records(image, &graph->layout);
    mark(graph);
    return NULL;
}

void graph_deinit(struct heap_graph *graph)
{
    heap_layout_deinit(&graph->layout);
    ARRAY_FREE(&graph->roots);
    free(graph->links);
    free(graph->order);
    *graph = (struct heap_graph){0};
}
