/* Every release has the main thread's heap among its variables, with a queue of pages for each
 * size. */
#include "scan/heap/mimalloc/mimalloc.h"

#include "scan/heap/common/variables.h"
#include "scan/heap/mimalloc/arenas.h"
#include "scan/heap/mimalloc/pages.h"
#include "scan/heap/mimalloc/segments.h"

#define QUEUES 75

enum variant {
    MAY_BE_UNUSED,
    HAS_PAGES,
};

/* `at` is the size of the first queue, and that is a queue's last word. */
static bool are_queues(struct word_reader *reader, uint64_t at, uint64_t stride)
{
    static const uint8_t words[] = {1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (read_word(reader, at + i * stride) != words[i] * WORD_SIZE)
            return false;
    return true;
}

/* That word is the first or the last page, depending on the release. */
static bool has_pages(struct word_reader *reader, uint64_t at, uint64_t stride)
{
    for (uint64_t i = 1; i < QUEUES; i++)
        if (read_word(reader, at + (i - 1) * stride + 2 * WORD_SIZE) != 0)
            return true;
    return false;
}

static bool recognize(const struct process_image *image, struct sighting *sighting)
{
    AUTO_FREE range_array ranges = find_variables(image);
    struct word_reader reader = {.image = image};
    bool is_found = false;
    ARRAY_FOR_EACH(range, &ranges) {
        FOR_EACH_KEPT_WORD(at, &reader, range->start, range->end) {
            for (uint64_t stride = 3 * WORD_SIZE;
                 stride <= 5 * WORD_SIZE && read_word(&reader, at) == WORD_SIZE;
                 stride += WORD_SIZE) {
                if (!are_queues(&reader, at, stride))
                    continue;
                is_found = true;
                sighting->variant |= has_pages(&reader, at, stride) ? HAS_PAGES : MAY_BE_UNUSED;
            }
        }
    }
    return is_found;
}

static void keep_records(const struct word_filter *filter, const struct sighting *sighting,
                         struct raw_part *raw)
{
    (void)filter, (void)sighting;
    keep_arenas_records(raw);
    keep_segments_records(raw);
}

/* A process may have a copy of each. */
static enum walk_outcome walk_mimalloc(const struct walk_request *request,
                                       struct heap_layout *layout)
{
    CLEANUP(slab_walk_deinit) struct slab_walk walk;
    slab_walk_init(&walk, request->image, layout, LARGEST_RECORD);
    const char *of_arenas = take_arenas(&walk);
    const char *cure = take_segments(&walk) ?: of_arenas;
    if (!cure)
        return request->sighting->variant == HAS_PAGES ? WALK_UNKNOWN : WALK_UNUSED;
    layout->has_inner_starts = true;
    slabs_finish(&walk, cure);
    return WALK_DONE;
}

const struct walker mimalloc_walker = {"mimalloc", recognize, keep_records, walk_mimalloc};
