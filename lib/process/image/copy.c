#include "process/image/copy.h"

#include "base/io/file.h"
#include "base/io/parallel.h"
#include "process/proc.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define SLACK (32 * MIB) /* a multiple of any page size */
#define WORTH_HUGE_PAGES (8 * MIB)
#define SAMPLE_PIECES 32
#define SAMPLE_ROUNDS 3

struct copy {
    const struct survey *survey;
    int memory;
    nanoseconds deadline;
    struct piece *pieces;
    const struct process_image *image;
    unsigned char *scratch; /* if set, each piece goes to a slot of its own there */
    atomic_int failure;
};

static unsigned char *place_of(const struct process_image *image, const struct piece *piece)
{
    const struct image_region *region = &image->regions.items[piece->region];
    return (unsigned char *)region->bytes + (piece->start - region->start);
}

/* Its last page may reach past the file's end, and has zeros there. */
static ssize_t read_from_file(const struct copy *copy, const struct piece *piece,
                              unsigned char *into)
{
    const struct image_region *region = &copy->image->regions.items[piece->region];
    ssize_t size = pread(copy->survey->files.items[piece->region], into, piece->size,
                         (off_t)(region->file_offset + piece->start - region->start));
    if (size < 0)
        return size;
    memset(into + size, 0, piece->size - (size_t)size);
    return piece->size;
}

static ssize_t read_piece(const struct copy *copy, const struct piece *piece, unsigned char *into)
{
    if (piece->source == PIECE_IS_IN_FILE)
        return read_from_file(copy, piece, into);
    struct iovec ours = {into, piece->size};
    struct iovec theirs = {(void *)piece->start, piece->size}; /* NOLINT(*-int-to-ptr) */
    if (piece->source == PIECE_IS_PLAIN &&
        process_vm_readv(copy->survey->tid, &ours, 1, &theirs, 1, 0) == piece->size)
        return piece->size;
    return pread(copy->memory, into, piece->size, (off_t)piece->start);
}

static void copy_piece(void *context, size_t index)
{
    struct copy *copy = context;
    struct piece *piece = &copy->pieces[index];
    if (time_now() > copy->deadline)
        copy->failure = ETIME;
    if (copy->failure)
        return;

    unsigned char *into =
        copy->scratch ? copy->scratch + index * MAX_PIECE : place_of(copy->image, piece);
    ssize_t size = read_piece(copy, piece, into);
    if (size == 0)
        copy->failure = ESRCH;
    piece->copied = (uint32_t)MAX(size, 0);
}

static int copy_pieces(struct copy *copy, size_t count)
{
    AUTO_CLOSE int memory = proc_open(copy->survey->tid, "mem");
    if (memory < 0)
        return errno;
    copy->memory = memory;
    run_in_parallel(count, copy_piece, copy);
    /* Some kernels let only the tracing thread read what the process itself may not. */
    for (size_t i = 0; i < count; i++)
        if (copy->pieces[i].copied < copy->pieces[i].size)
            copy_piece(copy, i);
    return copy->failure;
}

nanoseconds copy_estimate(const struct survey *survey, const struct process_image *image)
{
    struct process_image owner = {0};
    struct piece sample[SAMPLE_PIECES];
    struct copy copy = {survey, .deadline = UINT64_MAX, .pieces = sample, .image = image};
    /* The sample is at most a quarter of the whole, so it fits wherever the copy does. */
    size_t count = MIN(SAMPLE_PIECES, survey->bytes / MAX_PIECE / 4);
    copy.scratch = count > 0 ? image_reserve(&owner, count * MAX_PIECE) : NULL;
    if (!copy.scratch)
        return survey->bytes; /* a nanosecond a byte is on the safe side */
    memset(copy.scratch, 0, count * MAX_PIECE);

    /* The best of a few rounds, each on other pieces, since any one may be preempted. */
    double best = 1e9;
    for (size_t round = 0; round < SAMPLE_ROUNDS; round++) {
        uint64_t bytes = 0;
        for (size_t i = 0; i < count; i++) {
            size_t nth = (i * SAMPLE_ROUNDS + round) * survey->pieces.count / count / SAMPLE_ROUNDS;
            sample[i] = survey->pieces.items[nth];
            bytes += sample[i].size;
        }
        nanoseconds start = time_now();
        copy_pieces(&copy, count);
        double pace = (double)(time_now() - start) / (double)bytes;
        best = MIN(best, pace);
    }
    image_deinit(&owner);
    return (nanoseconds)(best * (double)survey->bytes);
}

/* A region that has outgrown its mirror, or is new, gets one to itself. */
static int place_regions(const struct survey *survey, struct process_image *image,
                         const mirror_array *mirrors)
{
    ARRAY_FOR_EACH(piece, &survey->pieces) {
        struct image_region *region = &image->regions.items[piece->region];
        if (region->bytes)
            continue;
        size_t before = ARRAY_COUNT_UP_TO(mirrors, start, region->start);
        const struct mirror *mirror = before ? &mirrors->items[before - 1] : NULL;
        region->bytes = mirror && region->end <= mirror->end
                            ? mirror->bytes + (region->start - mirror->start)
                            : image_reserve(image, region->end - region->start);
        if (!region->bytes)
            return ENOMEM;
    }
    return 0;
}

static void lay_out_mirrors(const struct survey *survey, const struct process_image *image,
                            mirror_array *mirrors)
{
    ARRAY_FOR_EACH(piece, &survey->pieces) {
        const struct image_region *region = &image->regions.items[piece->region];
        uint64_t slack = SLACK * (1 + region->resident / SLACK / 4);
        struct mirror mirror = {region->start - MIN(region->start, slack), region->end + slack,
                                NULL};
        for (; mirrors->count > 0 && ARRAY_LAST(mirrors)->end >= mirror.start; mirrors->count--) {
            mirror.start = MIN(mirror.start, ARRAY_LAST(mirrors)->start);
            mirror.end = MAX(mirror.end, ARRAY_LAST(mirrors)->end);
        }
        ARRAY_PUSH(mirrors, mirror);
    }
}

/* They are quicker to touch, to fill and to search. */
static void ask_for_huge_pages(const struct survey *survey, const struct process_image *image)
{
    const struct piece *first = survey->pieces.items;
    ARRAY_FOR_EACH(piece, &survey->pieces) {
        uint64_t end = piece->start + piece->size;
        if (piece != ARRAY_LAST(&survey->pieces) && piece[1].start == end)
            continue;
        if (end - first->start >= WORTH_HUGE_PAGES)
            madvise(place_of(image, first), end - first->start, MADV_HUGEPAGE);
        first = piece + 1;
    }
}

static void touch_piece(void *context, size_t index)
{
    const struct copy *copy = context;
    const struct piece *piece = &copy->pieces[index];
    volatile unsigned char *bytes = place_of(copy->image, piece);
    for (size_t at = 0; at < piece->size; at += copy->image->page_size)
        bytes[at] = 0;
    /* So that the hold need not wait for a disk. */
    if (piece->source == PIECE_IS_IN_FILE)
        read_from_file(copy, piece, place_of(copy->image, piece));
}

int copy_prepare(struct survey *survey, struct process_image *image, mirror_array *mirrors)
{
    lay_out_mirrors(survey, image, mirrors);
    ARRAY_FOR_EACH(mirror, mirrors)
        if (!(mirror->bytes = image_reserve(image, mirror->end - mirror->start)))
            return ENOMEM;
    int code = place_regions(survey, image, mirrors);
    if (code)
        return code;
    ask_for_huge_pages(survey, image);
    struct copy copy = {survey, .pieces = survey->pieces.items, .image = image};
    run_in_parallel(survey->pieces.count, touch_piece, &copy);
    return 0;
}

int copy_memory(struct survey *survey, struct process_image *image, const mirror_array *mirrors,
                uint64_t *unread)
{
    struct copy copy = {survey, .deadline = survey->deadline, .pieces = survey->pieces.items,
                        .image = image};
    int code = place_regions(survey, image, mirrors) ?: copy_pieces(&copy, survey->pieces.count);
    if (code)
        return code;
    ARRAY_FOR_EACH(piece, &survey->pieces) {
        struct image_region *region = &image->regions.items[piece->region];
        region_add_extent(region, piece->start, piece->start + piece->copied);
        *unread += piece->size - piece->copied;
        if (piece->copied < piece->size)
            region->rest = REST_MISSING;
    }
    ARRAY_FOR_EACH(region, &image->regions)
        if (region->extents.count == 0)
            region->bytes = NULL;
    return 0;
}
