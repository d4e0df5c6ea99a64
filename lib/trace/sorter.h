/* Puts records in time order, holding no more than a window of them. It does no I/O.
 *
 * perf writes each CPU's ring in turn, so the input is a series of sorted runs, which are merged.
 * A round ends when every ring has been written once. A ring may already have held newer records
 * by then, so only what is no newer than the round before is safe to release. Records with equal
 * times keep their order of arrival. */
#pragma once

#include "base/array.h"
#include "trace/record.h"

enum {
    SORTER_MAX_WORDS_SIZE = 128 * 1024
};

struct sorter_chunk;

struct sorter_run {
    nanoseconds time;             /* of the record at `at` */
    nanoseconds last_time;        /* of its last record, once it is closed */
    nanoseconds last_sample_time; /* 0 if it has no sample */
    uint64_t arrival;
    unsigned char *at, *end;
    struct sorter_chunk *chunk;
};

struct sorter {
    void (*release)(void *context, struct records records);
    void *context;
    size_t window_limit; /* in bytes; past it the oldest records go early */

    uint64_t late_samples; /* released after a newer one */

    ARRAY(struct sorter_run) heap;
    struct sorter_run open; /* the run being appended to, not yet in the heap */
    size_t room;            /* after it in its chunk */
    struct sorter_chunk *spare_chunks;
    size_t bytes_in_use; /* of the chunks that are not spare */
    nanoseconds last_added, newest, previous_round_newest, newest_released;
};

/* Set the first three members and leave the rest zero. */
void sorter_deinit(struct sorter *sorter);

/* The rare parts of the next two. */
void sorter_start_chunk(struct sorter *sorter);
void sorter_close_run(struct sorter *sorter);

/* Room to build a record with up to `words_size` bytes of words; sorter_commit adds it. */
static inline struct record *sorter_reserve(struct sorter *sorter, size_t words_size)
{
    if (UNLIKELY(record_stored_size(words_size) > sorter->room))
        sorter_start_chunk(sorter);
    return (struct record *)sorter->open.end;
}

/* A record without a time is released at once. */
static inline void sorter_commit(struct sorter *sorter, const struct record *record)
{
    struct sorter_run *open = &sorter->open;
    const nanoseconds time = record->time;
    const size_t size = record_stored_size(record->size);
    const bool is_sample = record->kind == RECORD_SAMPLE;
    if (UNLIKELY(time == 0)) {
        sorter->release(sorter->context, (struct records){open->end, open->end + size});
        return;
    }
    if (UNLIKELY(time < sorter->last_added))
        sorter_close_run(sorter);
    if (is_sample)
        open->last_sample_time = time;
    sorter->last_added = time;
    sorter->newest = MAX(sorter->newest, time);
    sorter->room -= size;
    open->end += size;
}

void sorter_finish_round(struct sorter *sorter);
void sorter_release_up_to(struct sorter *sorter, nanoseconds limit);
/* Forgets what has not been released. */
void sorter_discard(struct sorter *sorter);
