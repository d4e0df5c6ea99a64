/* Decides which words of a process an image keeps. It goes by their values alone, so the pages can
 * be read in any order, and errs only by keeping too many. It keeps:
 *
 *   - all that may be a pointer, in any form that a scan follows;
 *   - all that may be an allocator's record, by the allocator's own rule;
 *   - and all words of the modules' data, the live frames and the threads' control blocks. */
#pragma once

#include "process/image/image.h"

#include "process/image/sieve.h"

struct word_filter;

/* Marks more words as kept. */
typedef void record_keeper(const struct word_filter *filter, const struct sighting *sighting,
                           struct raw_part *raw);

struct record_rules {
    /* The image has no parts yet, so each page that is read comes from its source. */
    void (*find_allocators)(const struct process_image *image, sighting_array *sightings);
    record_keeper *keep; /* for each of those */
};

struct word_filter {
    struct sieve sieve;
    uint64_t longest_memory; /* of neighbouring regions */
    range_array whole;
    range_array roots; /* the modules' data and the live frames, which are among those */
    const struct record_rules *rules; /* or NULL */
    const sighting_array *sightings;
};

/* The image must have its regions, its threads and its source. `mappings` are where pointers may
 * lead, or NULL for its regions. It also sets the image's `address_mask`, and any `jump_guard` that
 * a thread has. */
void filter_init(struct word_filter *filter, struct process_image *image,
                 const range_array *mappings, const struct record_rules *rules);
void filter_deinit(struct word_filter *filter);

bool filter_keeps_a_page(const struct word_filter *filter, uint64_t start, uint64_t size);
/* Sets `kept` and `text`. */
void filter_part(const struct word_filter *filter, struct raw_part *raw);
