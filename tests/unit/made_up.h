/* A made-up process, whose memory a test writes and which is then read like a real one's. */
#pragma once

#include "unit.h"

#include "arch/arch.h"
#include "process/image/copy.h"
#include "scan/heap/walkers.h"

#include <sys/mman.h>
#include <unistd.h>

#define MADE_UP_SIZE (64 * MIB)

struct made_up {
    struct process_image image;
    unsigned char *memory;
    uint64_t used;
};

static inline struct made_up make_up_process(void)
{
    struct made_up process = {
        .image = {arch_host(), PAGE, .source = memfd_create("made-up", MFD_CLOEXEC)}};
    assert_int_equal(ftruncate(process.image.source, MADE_UP_SIZE), 0);
    process.memory =
        mmap(NULL, MADE_UP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, process.image.source, 0);
    ARRAY_PUSH(&process.image.threads, (struct image_thread){.tid = 1, .system_call = UINT64_MAX});
    return process;
}

/* In the order of their addresses. Returns its words. */
static inline uint64_t *make_up_region(struct made_up *process, uint64_t start, uint64_t size,
                                       const struct image_file *file)
{
    size = align_up(size, PAGE);
    assert_true(process->used + size <= MADE_UP_SIZE);
    ARRAY_PUSH(&process->image.regions,
               (struct image_region){start, start + size, true, true, .file = file,
                                     .label = must_strdup(""), .source_offset = process->used});
    process->used += size;
    return (void *)(process->memory + process->used - size);
}

static inline void *made_up_at(const struct made_up *process, uint64_t address)
{
    const struct image_region *region = image_region_at(&process->image, address);
    return process->memory + region->source_offset + (address - region->start);
}

/* Again after each change. */
static inline struct process_image *read_made_up(struct made_up *process)
{
    struct process_image *image = &process->image;
    AUTO_FREE piece_array pieces = {0};
    image_drop_parts(image);
    ARRAY_FOR_EACH(region, &image->regions) {
        region->extents.count = 0;
        pieces_add(&pieces, (struct address_range){region->start, region->end},
                   (uint32_t)(region - image->regions.items), PIECE_IS_IN_SOURCE);
    }
    look_for_allocators(image, &pieces, &allocators_records);
    CLEANUP(filter_deinit) struct word_filter filter;
    filter_init(&filter, image, NULL, &allocators_records);
    const struct copy copy = {image, &filter, .deadline = UINT64_MAX, .budget = UINT64_MAX};
    assert_int_equal(copy_pieces(&copy, &pieces), 0);
    assert_int_equal(add_extents(image, &pieces), 0);
    return image;
}

static inline void made_up_deinit(struct made_up *process)
{
    munmap(process->memory, MADE_UP_SIZE);
    image_deinit(&process->image);
}
