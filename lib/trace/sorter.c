#include "trace/sorter.h"

#define SMALL_CHUNK (512 * KIB)
/* Beyond this, faulting in small pages would take nearly as long as reading the file. */
#define LARGE_WINDOW (2 * HUGE_PAGE)

/* Runs never span chunks, so a chunk is free as soon as its runs are spent. */
struct sorter_chunk {
    struct sorter_chunk *next_spare;
    size_t runs; /* the open one included */
    size_t size;
    unsigned char bytes[];
};

static bool precedes(const struct sorter_run *a, const struct sorter_run *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void swap_runs(struct sorter_run *a, struct sorter_run *b)
{
    struct sorter_run kept = *a;
    *a = *b;
    *b = kept;
}

static void sift_last_up(struct sorter *sorter)
{
    struct sorter_run *runs = sorter->heap.items;
    for (size_t at = sorter->heap.count - 1; at > 0 && precedes(&runs[at], &runs[(at - 1) / 2]);
         at = (at - 1) / 2)
        swap_runs(&runs[at], &runs[(at - 1) / 2]);
}

static void sift_first_down(struct sorter *sorter)
{
    struct sorter_run *runs = sorter->heap.items;
    for (size_t at = 0, child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        if (child + 1 < sorter->heap.count && precedes(&runs[child + 1], &runs[child]))
            child++;
        if (!precedes(&runs[child], &runs[at]))
            break;
        swap_runs(&runs[at], &runs[child]);
    }
}

static void leave_chunk(struct sorter *sorter, struct sorter_chunk *chunk)
{
    if (--chunk->runs > 0)
        return;
    chunk->next_spare = sorter->spare_chunks;
    sorter->spare_chunks = chunk;
    sorter->bytes_in_use -= chunk->size;
}

void sorter_close_run(struct sorter *sorter)
{
    struct sorter_run *open = &sorter->open;
    if (open->at == open->end)
        return;
    open->time = ((const struct record *)open->at)->time;
    open->last_time = sorter->last_added;
    open->chunk->runs++;
    ARRAY_PUSH(&sorter->heap, *open);
    sift_last_up(sorter);
    open->at = open->end;
    open->last_sample_time = 0;
    open->arrival++;
}

/* The run with the oldest record after the first run's. */
static const struct sorter_run *runner_up(const struct sorter *sorter)
{
    const struct sorter_run *runs = sorter->heap.items;
    if (sorter->heap.count < 2)
        return NULL;
    return &runs[sorter->heap.count > 2 && precedes(&runs[2], &runs[1]) ? 2 : 1];
}

/* Steps over the run's first record, and over those that follow it up to `limit`. */
static void advance(struct sorter *sorter, struct sorter_run *run, nanoseconds limit)
{
    /* With one busy CPU most runs go whole, and need not be read. */
    if (run->last_time <= limit && run->time >= sorter->newest_released) {
        sorter->newest_released = MAX(sorter->newest_released, run->last_sample_time);
        run->at = run->end;
        return;
    }
    unsigned char *at = run->at;
    do {
        const struct record *record = (const struct record *)at;
        if (record->kind == RECORD_SAMPLE && record->time < sorter->newest_released)
            sorter->late_samples++;
        else if (record->kind == RECORD_SAMPLE)
            sorter->newest_released = record->time;
        at += record_stored_size(record->size);
    } while (at < run->end && ((const struct record *)at)->time <= limit);
    run->at = at;
}

/* Releases the oldest record, and those that follow it in its run up to `limit` or another run. */
static void release_stretch(struct sorter *sorter, nanoseconds limit)
{
    struct sorter_run *run = &sorter->heap.items[0];
    const struct sorter_run *rival = runner_up(sorter);
    if (rival)
        limit = MIN(limit, rival->time - (rival->arrival < run->arrival));

    const unsigned char *start = run->at; /* NOLINT(*.NullDereference): the heap is not empty */
    advance(sorter, run, limit);
    sorter->release(sorter->context, (struct records){start, run->at});
    if (run->at < run->end) {
        run->time = ((const struct record *)run->at)->time;
    } else {
        leave_chunk(sorter, run->chunk);
        *run = sorter->heap.items[--sorter->heap.count];
    }
    sift_first_down(sorter);
}

void sorter_release_up_to(struct sorter *sorter, nanoseconds limit)
{
    sorter_close_run(sorter);
    while (sorter->heap.count > 0 && sorter->heap.items[0].time <= limit)
        release_stretch(sorter, limit);
}

static bool is_over_limit(const struct sorter *sorter)
{
    return sorter->bytes_in_use + sorter->heap.count * sizeof(struct sorter_run) >
           sorter->window_limit;
}

static struct sorter_chunk *new_chunk(const struct sorter *sorter)
{
    const bool is_huge = sorter->bytes_in_use > LARGE_WINDOW;
    struct sorter_chunk *chunk = is_huge ? must_get_huge_page() : must_resize(NULL, 1, SMALL_CHUNK);
    chunk->size = (is_huge ? HUGE_PAGE : SMALL_CHUNK) - sizeof *chunk;
    return chunk;
}

void sorter_start_chunk(struct sorter *sorter)
{
    sorter_close_run(sorter);
    if (sorter->open.chunk)
        leave_chunk(sorter, sorter->open.chunk);
    while (sorter->heap.count > 0 && is_over_limit(sorter))
        release_stretch(sorter, UINT64_MAX);

    struct sorter_chunk *chunk = sorter->spare_chunks;
    if (chunk)
        sorter->spare_chunks = chunk->next_spare;
    else
        chunk = new_chunk(sorter);
    chunk->runs = 1;
    sorter->bytes_in_use += chunk->size;
    sorter->open.chunk = chunk;
    sorter->open.at = sorter->open.end = chunk->bytes;
    sorter->room = chunk->size;
}

void sorter_finish_round(struct sorter *sorter)
{
    sorter_release_up_to(sorter, sorter->previous_round_newest);
    sorter->previous_round_newest = sorter->newest;
}

void sorter_discard(struct sorter *sorter)
{
    sorter_close_run(sorter);
    ARRAY_FREE_EACH(run, &sorter->heap, leave_chunk(sorter, run->chunk));
}

void sorter_deinit(struct sorter *sorter)
{
    sorter_discard(sorter);
    if (sorter->open.chunk)
        leave_chunk(sorter, sorter->open.chunk);
    while (sorter->spare_chunks) {
        struct sorter_chunk *chunk = sorter->spare_chunks;
        sorter->spare_chunks = chunk->next_spare;
        free(chunk);
    }
}
