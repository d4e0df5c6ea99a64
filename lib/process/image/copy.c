#include "process/image/copy.h"

#include "base/io/parallel.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

#define SAMPLE_RUNS 64
#define SAMPLE_ROUNDS 3
#define BUDGET_FOR_CORE (4 * MIB)
/* Cores that read pages of one page table would wait for its lock. */
#define RUNS_FOR_CORE (HUGE_PAGE / PART_SIZE)

/* Pieces that follow each other without a gap, and become one part. */
struct run {
    struct piece *first, *end;
    struct image_part part;
    bool is_done;
};

typedef ARRAY(struct run) run_array;

struct copying {
    const struct copy *copy;
    run_array runs;
    atomic_size_t next;
    bool takes_only_roots;
    size_t stride; /* from the runs that one core takes to the next ones */
    size_t width;  /* how many it takes */
    _Atomic uint64_t used, seen;
    atomic_int failure;
};

/* What one core works in. */
struct workspace {
    struct raw_part raw;
    unsigned char packed[LONGEST_PACKED];
};

void pieces_add(piece_array *pieces, struct address_range pages, uint32_t region,
                enum piece_source source)
{
    for (uint64_t start = pages.start, size; start < pages.end; start += size) {
        size = MIN(pages.end - start, PART_SIZE - start % PART_SIZE);
        struct piece *last = pieces->count > 0 ? ARRAY_LAST(pieces) : NULL;
        if (last && last->region == region && last->start + last->size == start &&
            last->source == source && start % PART_SIZE != 0)
            last->size += (uint32_t)size;
        else
            ARRAY_PUSH(pieces, (struct piece){start, (uint32_t)size, region, .source = source});
    }
}

static run_array find_runs(piece_array *pieces)
{
    run_array runs = {0};
    ARRAY_FOR_EACH(piece, pieces) {
        struct run *last = runs.count > 0 ? ARRAY_LAST(&runs) : NULL;
        if (!last || last->part.start + last->part.size != piece->start ||
            piece->start % PART_SIZE == 0)
            last = ARRAY_PUSH(&runs, (struct run){piece, .part.start = piece->start});
        last->end = piece + 1;
        last->part.size += piece->size;
    }
    return runs;
}

/* Its last page may reach past the file's end, and has zeros there. */
static ssize_t read_from_file(int file, off_t offset, unsigned char *into, size_t size)
{
    const ssize_t found = pread(file, into, size, offset);
    if (found < 0)
        return found;
    memset(into + found, 0, size - (size_t)found);
    return (ssize_t)size;
}

static ssize_t read_piece(const struct copy *copy, const struct piece *piece, unsigned char *into)
{
    const struct image_region *region = &copy->image->regions.items[piece->region];
    const uint64_t offset = piece->start - region->start;
    if (piece->source == PIECE_IS_IN_FILE)
        return read_from_file(copy->files[piece->region], (off_t)(region->file_offset + offset),
                              into, piece->size);
    struct iovec ours = {into, piece->size};
    struct iovec theirs = {(void *)piece->start, piece->size}; /* NOLINT(*-int-to-ptr) */
    if (piece->source == PIECE_IS_PLAIN &&
        process_vm_readv(copy->tid, &ours, 1, &theirs, 1, 0) == piece->size)
        return piece->size;
    return pread(copy->image->source, into, piece->size, (off_t)(region->source_offset + offset));
}

static uint64_t find_blank_pages(const unsigned char *bytes, size_t size)
{
    uint64_t blank = 0;
    for (size_t at = 0; at < size; at += PAGE)
        blank |= (uint64_t)(!bytes[at] && memcmp(bytes + at, bytes + at + 1, PAGE - 1) == 0)
                 << at / PAGE;
    return blank;
}

static void pack_if_changed(struct copying *copying, struct image_part *part,
                            struct workspace *space)
{
    const struct copy *copy = copying->copy;
    const bool is_lasting = filter_keeps_a_page(copy->filter, part->start, part->size);
    const uint64_t hash = hash_raw_part(&space->raw);
    if (part->bytes && part->hash == hash && !is_lasting)
        return;
    const uint32_t before = part->bytes ? part->bytes->size : 0;
    part_release(part);
    filter_part(copy->filter, &space->raw);
    *part = pack_part(&space->raw, space->packed);
    part->is_lasting = is_lasting;
    part->hash = hash;
    copying->used += part->bytes->size - MIN(before, part->bytes->size);
    if (copying->used > copy->budget)
        copying->failure = ENOMEM;
}

static void copy_run(struct copying *copying, struct run *run, struct workspace *space)
{
    const struct copy *copy = copying->copy;
    struct raw_part *raw = &space->raw;
    raw->start = run->part.start;
    raw->size = run->part.size;
    for (struct piece *piece = run->first; piece < run->end; piece++) {
        unsigned char *into = (unsigned char *)raw->words + (piece->start - raw->start);
        const ssize_t size = read_piece(copy, piece, into);
        if (size == 0)
            copying->failure = ESRCH;
        piece->copied = (uint32_t)align_down((uint64_t)MAX(size, 0), PAGE);
        memset(into + piece->copied, 0, piece->size - piece->copied);
        if (copy->finds_blank_pages && copy->image->regions.items[piece->region].rest == REST_ZEROS)
            piece->blank = find_blank_pages(into, piece->copied);
    }
    run->is_done = true;
    for (const struct piece *piece = run->first; piece < run->end; piece++)
        run->is_done &= piece->copied == piece->size;
    copying->seen += raw->size;
    pack_if_changed(copying, &run->part, space);
}

static bool is_due(const struct copying *copying, const struct run *run)
{
    return !run->is_done && (!copying->takes_only_roots ||
                             ranges_overlap(&copying->copy->filter->roots, run->part.start,
                                            run->part.start + run->part.size));
}

static void copy_next_runs(void *context, size_t core)
{
    (void)core;
    struct copying *copying = context;
    AUTO_FREE struct workspace *space =
        must_exist(aligned_alloc(_Alignof(struct workspace), sizeof *space));
    for (size_t first;
         (first = atomic_fetch_add(&copying->next, copying->stride)) < copying->runs.count;) {
        for (size_t i = first; i < MIN(first + copying->width, copying->runs.count); i++) {
            if (copying->failure)
                return;
            if (!is_due(copying, &copying->runs.items[i]))
                continue;
            if (time_now() > copying->copy->deadline)
                copying->failure = ETIME;
            else
                copy_run(copying, &copying->runs.items[i], space);
        }
    }
}

static void copy_runs(struct copying *copying)
{
    const size_t most =
        MIN(copying->runs.count / RUNS_FOR_CORE, copying->copy->budget / BUDGET_FOR_CORE);
    run_in_parallel(MAX(MIN(usable_cores(), most), 1), copy_next_runs, copying);
}

static void take_known_parts(struct copying *copying, part_array *parts)
{
    ARRAY_FOR_EACH(run, &copying->runs) {
        const size_t before = ARRAY_COUNT_UP_TO(parts, start, run->part.start);
        struct image_part *known = before > 0 ? &parts->items[before - 1] : NULL;
        if (!known || known->start != run->part.start || known->size != run->part.size)
            continue;
        run->part = *known;
        known->bytes = NULL;
        run->is_done = copying->copy->known_parts == KNOWN_PARTS_ARE_TRUSTED;
        for (struct piece *piece = run->first; piece < run->end; piece++)
            piece->copied = piece->size;
    }
    ARRAY_FREE_EACH(part, parts, part_release(part));
}

static void begin_copying(struct copying *copying, const struct copy *copy, piece_array *pieces)
{
    *copying =
        (struct copying){copy, find_runs(pieces), .stride = RUNS_FOR_CORE, .width = RUNS_FOR_CORE};
    if (copy->known_parts != KNOWN_PARTS_STAY)
        take_known_parts(copying, &copy->image->parts);
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct image_part *)left)->start,
                   ((const struct image_part *)right)->start);
}

static void end_copying(struct copying *copying)
{
    part_array *parts = &copying->copy->image->parts;
    ARRAY_FOR_EACH(run, &copying->runs)
        if (run->part.bytes)
            ARRAY_PUSH(parts, run->part);
    ARRAY_FREE(&copying->runs);
    if (copying->copy->known_parts == KNOWN_PARTS_STAY)
        ARRAY_SORT(parts, compare_parts);
}

void look_for_allocators(struct process_image *image, const piece_array *pieces,
                         const struct record_rules *rules)
{
    if (!rules)
        return;
    ARRAY_FOR_EACH(piece, pieces)
        ranges_extend(&image->regions.items[piece->region].extents,
                      (struct address_range){piece->start, piece->start + piece->size});
    struct process_image unread = *image;
    unread.parts.count = 0;
    image->sightings.count = 0;
    rules->find_allocators(&unread, &image->sightings);
    ARRAY_FOR_EACH(region, &image->regions)
        region->extents.count = 0;
}

struct copy_cost copy_estimate(const struct copy *copy, piece_array *pieces)
{
    CLEANUP(end_copying) struct copying copying;
    begin_copying(&copying, copy, pieces);
    double whole = 0;
    ARRAY_FOR_EACH(run, &copying.runs)
        whole += run->part.size;
    /* A nanosecond a byte is on the safe side. */
    if (copying.runs.count < SAMPLE_RUNS * SAMPLE_ROUNDS)
        return (struct copy_cost){(nanoseconds)whole, 0};

    /* The best of a few rounds, each on other pieces, since any one may be preempted. */
    double pace = 1;
    copying.stride = copying.runs.count / SAMPLE_RUNS;
    copying.width = 1;
    for (size_t round = 0; round < SAMPLE_ROUNDS && !copying.failure; round++) {
        const uint64_t seen = copying.seen;
        const nanoseconds start = time_now();
        copying.next = (2 * round + 1) * copying.stride / (2 * SAMPLE_ROUNDS);
        copy_runs(&copying);
        const double own = (double)(time_now() - start) / (double)MAX(copying.seen - seen, 1);
        pace = round == 0 ? own : MIN(pace, own);
    }
    return (struct copy_cost){
        (nanoseconds)(pace * whole),
        (uint64_t)(whole * (double)copying.used / (double)MAX(copying.seen, 1))};
}

int copy_pieces(const struct copy *copy, piece_array *pieces)
{
    CLEANUP(end_copying) struct copying copying;
    begin_copying(&copying, copy, pieces);
    /* The roots come first. In a process that runs, what they point to is then older than its page.
     */
    copying.takes_only_roots = true;
    copy_runs(&copying);
    copying.takes_only_roots = false;
    copying.next = 0;
    copy_runs(&copying);
    /* Some kernels let only the tracing thread read what the process itself may not. */
    copying.next = 0;
    copy_next_runs(&copying, 0);
    return copying.failure;
}

void leave_unread(struct process_image *image, piece_array *pieces)
{
    image_drop_parts(image);
    image->is_unread = true;
    image->is_whole = false;
    ARRAY_FOR_EACH(piece, pieces)
        piece->copied = piece->size;
}

uint64_t add_extents(struct process_image *image, const piece_array *pieces)
{
    uint64_t unread = 0;
    ARRAY_FOR_EACH(piece, pieces) {
        struct image_region *region = &image->regions.items[piece->region];
        const uint64_t step = piece->blank ? PAGE : piece->copied;
        for (uint64_t at = 0; at < piece->copied; at += step)
            if (!(piece->blank >> at / PAGE & 1))
                ranges_extend(&region->extents,
                              (struct address_range){piece->start + at, piece->start + at + step});
        unread += piece->size - piece->copied;
        if (piece->copied < piece->size)
            region->rest = REST_MISSING;
    }
    return unread;
}
