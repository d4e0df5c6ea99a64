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
    nanoseconds time; /* of the record at `at` */
    uint64_t arrival;
    unsigned char *at, *end;
    struct sorter_chunk *chunk;
};

struct sorter {
    void (*release)(void *context, const struct record *record);
    void *context;
    size_t window_limit; /* in bytes; past it the oldest records go early */

    uint64_t late_samples; /* released after a newer one */

    ARRAY(struct sorter_run) heap;
    struct sorter_run open; /* the run being appended to, not yet in the heap */
    struct sorter_chunk *spare_chunks;
    size_t chunks_in_use;
    nanoseconds last_added, newest, previous_round_newest, newest_released;
};

/* Set the first three members and leave the rest zero. */
void sorter_deinit(struct sorter *sorter);

/* Room to build a record with up to `words_size` bytes of words; sorter_commit adds it. A record
 * without a time is released at once. */
struct record *sorter_reserve(struct sorter *sorter, size_t words_size);
void sorter_commit(struct sorter *sorter);

void sorter_finish_round(struct sorter *sorter);
void sorter_release_up_to(struct sorter *sorter, nanoseconds limit);
/* Forgets what has not been released. */
void sorter_discard(struct sorter *sorter);
