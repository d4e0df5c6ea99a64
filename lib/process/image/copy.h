/* Reads pieces of memory with all cores, and packs what the filter keeps of them. */
#pragma once

#include "process/image/filter.h"

enum piece_source {
    PIECE_IS_PLAIN,
    /* process_vm_readv pins what it reads, and pinning a page that a fork left shared gives the
     * target a copy of its own. The image's source is slower, but leaves such a page as it is. */
    PIECE_IS_IN_SOURCE,
    PIECE_IS_IN_FILE, /* of a shared mapping, and not mapped in */
};

/* Neighbouring pages that one call can read. */
struct piece {
    uint64_t start;
    uint32_t size;
    uint32_t region;
    enum piece_source source;
    uint32_t copied; /* bytes, once it has been tried */
    uint64_t blank;  /* a bit for each page that is to count as untouched */
};

typedef ARRAY(struct piece) piece_array;

/* After the others, and cut to fit into parts. */
void pieces_add(piece_array *pieces, struct address_range pages, uint32_t region,
                enum piece_source source);

/* What becomes of the parts that the image has already. Unless they stay, they must have come
 * through the same sieve, and those that no pieces match are dropped. */
enum known_parts {
    KNOWN_PARTS_STAY,        /* the pieces are others */
    KNOWN_PARTS_ARE_TRUSTED, /* and not read again */
    KNOWN_PARTS_ARE_CHECKED, /* which takes half as long as filtering them again */
};

struct copy {
    struct process_image *image;
    const struct word_filter *filter;
    int32_t tid;      /* whose plain pieces they are */
    const int *files; /* for each region, the one that its pieces may be in */
    nanoseconds deadline;
    uint64_t budget;        /* of memory */
    bool finds_blank_pages; /* those that are all zeros */
    enum known_parts known_parts;
};

struct copy_cost {
    nanoseconds time;
    uint64_t bytes;
};

/* Sets the image's sightings, before a filter is made. Its regions must have no extents yet. */
void look_for_allocators(struct process_image *image, const piece_array *pieces,
                         const struct record_rules *rules);

/* By copying a sample. */
struct copy_cost copy_estimate(const struct copy *copy, piece_array *pieces);

/* Adds to the image's parts. Returns 0, ENOMEM, ETIME or ESRCH. */
int copy_pieces(const struct copy *copy, piece_array *pieces);
/* In place of that, and of any parts so far. */
void leave_unread(struct process_image *image, piece_array *pieces);
/* Gives the regions their extents after either. Returns how many bytes could not be read. */
uint64_t add_extents(struct process_image *image, const piece_array *pieces);
