#include "scan/heap/walkers.h"

#include "scan/heap/glibc/glibc.h"
#include "scan/heap/glibc/records.h"
#include "scan/heap/jemalloc.h"

static const struct walker {
    const char *allocator;
    record_keeper *keep_records;
    /* Recognizes it, lists its blocks and free memory, and checks them against its own totals. */
    bool (*walk)(const struct process_image *image, struct heap_layout *layout);
    void (*claim_records)(const struct process_image *image, struct heap_layout *layout);
    uint64_t block_header;
    const char *cure;
} walkers[] = {
    {"glibc", keep_glibc_records, walk_glibc, .block_header = sizeof(uint64_t),
     .cure = "malloc_trim(0)"},
    {"jemalloc", .claim_records = claim_jemalloc_records},
};

void keep_allocators_records(const struct word_filter *filter, struct raw_part *raw)
{
    for (const struct walker *walker = walkers; walker < walkers + COUNT_OF(walkers); walker++)
        if (walker->keep_records)
            walker->keep_records(filter, raw);
}

bool walk_heap(const struct process_image *image, struct heap_layout *layout)
{
    for (const struct walker *walker = walkers; walker < walkers + COUNT_OF(walkers); walker++) {
        if (walker->walk && walker->walk(image, layout)) {
            layout->allocator = walker->allocator;
            layout->block_header = walker->block_header;
            return true;
        }
    }
    return false;
}

void claim_allocators_records(const struct process_image *image, struct heap_layout *layout)
{
    for (const struct walker *walker = walkers; walker < walkers + COUNT_OF(walkers); walker++)
        if (walker->claim_records)
            walker->claim_records(image, layout);
}

const char *cure_for_free_memory(const char *allocator)
{
    for (const struct walker *walker = walkers; walker < walkers + COUNT_OF(walkers); walker++)
        if (allocator && strcmp(allocator, walker->allocator) == 0)
            return walker->cure;
    return NULL;
}
