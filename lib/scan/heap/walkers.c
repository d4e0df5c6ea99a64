#include "scan/heap/walkers.h"

#include "process/image/reader.h"
#include "scan/heap/glibc/glibc.h"
#include "scan/heap/jemalloc/jemalloc.h"
#include "scan/heap/mimalloc/mimalloc.h"
#include "scan/heap/musl.h"
#include "scan/heap/tcmalloc/tcmalloc.h"
#include "scan/objects/python/python.h"

/* glibc must look for its blocks in all memory that the other allocators leave. A runtime's pools
 * come last, so that a copy of one in a block is not taken for one. */
static const struct walker *const walkers[] = {&jemalloc_walker, &tcmalloc_walker,
                                               &mimalloc_walker, &musl_walker,
                                               &glibc_walker,    &python_runtime.heap};
static const struct runtime *const runtimes[] = {&python_runtime};

/* NULL for an allocator's. */
static const struct runtime *runtime_of(const struct sighting *sighting)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (walkers[sighting->allocator] == &runtimes[i]->heap)
            return runtimes[i];
    return NULL;
}

static void find_allocators(const struct process_image *image, sighting_array *sightings)
{
    for (uint32_t i = 0; i < COUNT_OF(walkers); i++) {
        struct sighting sighting = {.allocator = i};
        if (!walkers[i]->recognize || walkers[i]->recognize(image, &sighting))
            ARRAY_PUSH(sightings, sighting);
    }
}

static void keep_records(const struct word_filter *filter, const struct sighting *sighting,
                         struct raw_part *raw)
{
    walkers[sighting->allocator]->keep_records(filter, sighting, raw);
}

const struct record_rules allocators_records = {find_allocators, keep_records};

void walk_heap(const struct process_image *image, struct heap_layout *layout)
{
    *layout = (struct heap_layout){0};
    uint64_t most = 0;
    ARRAY_FOR_EACH(sighting, &image->sightings) {
        const struct walker *walker = walkers[sighting->allocator];
        if (runtime_of(sighting) && !layout->allocator)
            continue;
        struct heap_layout own = {
            .allocator = walker->allocator,
            .slack = {.is_known = true,
                      .keeper = walker->allocator,
                      .cures[CURE_MOVE_PINS].action = "allocating the pins apart"}};
        const enum walk_outcome outcome =
            walker->walk(&(struct walk_request){image, sighting, &layout->claimed}, &own);
        if (outcome != WALK_DONE) {
            layout->unwalked = outcome == WALK_UNKNOWN ? walker->allocator : layout->unwalked;
            layout->walked |= (uint32_t)(outcome == WALK_UNUSED) << sighting->allocator;
            heap_layout_deinit(&own);
            continue;
        }
        const uint64_t bytes = bytes_read_in_ranges(image, &own.claimed);
        if (!layout->allocator || (bytes > most && !runtime_of(sighting))) {
            most = bytes;
            layout->allocator = walker->allocator;
            layout->block_header = own.block_header;
        }
        layout->walked |= 1U << sighting->allocator;
        heap_layout_join(layout, &own);
    }
}

void find_objects(struct objects_request request, struct objects *objects)
{
    ARRAY_FOR_EACH(sighting, &request.image->sightings) {
        request.sighting = sighting;
        if (runtime_of(sighting) && !objects->runtime)
            runtime_of(sighting)->find_objects(&request, objects);
    }
}

bool walk_covers(const struct heap_layout *layout, const char *allocator)
{
    for (uint32_t i = 0; i < COUNT_OF(walkers); i++)
        if (layout->walked >> i & 1 && strcmp(walkers[i]->allocator, allocator) == 0)
            return true;
    return false;
}
