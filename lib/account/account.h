/* Every byte that a service is charged with, in exactly one row, with a rate.
 *
 * The kernel says how much there is and how fast it grows. Scans say what it is and who keeps it.
 * Between account_open and account_close, a trace may say which code made it. The rows then add up
 * to the totals, in bytes and in rate. An account borrows from the scans. */
#pragma once

#include "account/past/course.h"
#include "base/ids.h"
#include "scan/snapshots/change.h"

enum row_kind {
    ROW_LOST,
    ROW_HELD,
    ROW_TRACED, /* in use, and no scan tells which of those two */
    ROW_FREE,
    ROW_COLLECTOR,
    ROW_COPIED,
    ROW_STACKS,
    ROW_MAPPED,
    ROW_SHARED,
    ROW_FILES,
    ROW_UNEXPLAINED,
    ROW_KINDS
};

/* What a trace says of a row's blocks. The later ones prevail. */
enum trace_says {
    SAYS_NOTHING,
    SAYS_LEVEL,
    SAYS_LITTLE, /* it saw too few to tell */
    SAYS_DOUBT,
    SAYS_LEAK,
};

/* What many scans say of them. */
enum over_time {
    OVER_TIME_UNKNOWN,
    OVER_TIME_UNCLEAR, /* what they gained may be a swing */
    OVER_TIME_RISES,
};

struct row_past;

struct account_row {
    enum row_kind kind;
    const char *name; /* or NULL; not yet printable */
    double bytes, rate;
    const struct scan_holder *holder; /* of a held row, or NULL */
    const struct scan_loss *loss;     /* of a lost row, or NULL */
    bool has_other_holders;
    /* Between the scans, by the allocator's sizes, and without what only changed its holder: */
    double gained_bytes, gained_blocks;
    double gained_in_pools; /* of those bytes: no trace sees them */
    bool adds_to_long_past;
    double large_blocks, large_bytes; /* of half of LARGE_BYTES or more, in the latest scan */

    enum trace_says says;
    double traced_blocks;
    uint32_t finding; /* its index, or NO_ID */
    /* These three only in a long watch: */
    enum over_time over_time;
    const struct row_past *past;
    const struct blocks_origin *origin;

    bool piles_up, is_suspect;
};

struct account {
    ARRAY(struct account_row) rows; /* once it is closed, the fastest first */
    double bytes, rate;             /* the rate is NAN, like the rows', if there is none */
    bool is_kernels; /* else the totals are only those of RSS, or of the traced blocks */
    struct memory_trend trend;
    struct course course; /* only in a long watch */
    nanoseconds span;     /* that the rates are of */
    double copyable;      /* what forks still share with their parent */
    bool has_more_processes, has_more_addresses;
    bool files_are_level; /* nearly: they count for the rate, but not for the direction */

    /* Until it is closed: */
    const struct scan_change *change;
    size_t first_loss, first_kind; /* the holders come first, and last one row of each kind */
};

struct account_sources {
    const struct scan_change *change;
    const struct readings *readings;
    level_array rss;    /* of a trace; it stands in for the readings, and may be empty */
    bool omits_start;   /* the service was starting, so only the later half counts */
    enum engine engine; /* if the scans do not say */
};

void account_open(struct account *account, const struct account_sources *sources);

/* The row for all of that kind that has no owner. */
struct account_row *account_row_of_kind(struct account *account, enum row_kind kind);
/* The row of the memory outside any heap that was walked. */
struct account_row *account_outside(struct account *account);
/* NULL unless the latest scans walked the heap. */
struct account_row *account_row_of_owner(struct account *account, enum scan_table table,
                                         uint32_t owner);
/* For traced blocks in a heap that was not walked. It moves the other rows. */
struct account_row *account_add_row(struct account *account, struct account_row row);
/* How much of the kernel's growth the rows lack so far. */
double account_missing_rate(const struct account *account);

void account_deinit(struct account *account);

/* Whether a holder only gains blocks, and has far more from before. */
bool adds_to_long_past(struct heap_amount amount, const struct gain *gain);
static inline bool row_has_blocks(const struct account_row *row)
{
    return row->kind <= ROW_TRACED;
}
