/* What the readers of both kinds of trace share: its pieces, one open at a time and all of one
 * kind, and the way to the consumer. */
#pragma once

#include "trace/io/input.h"
#include "trace/relay.h"

struct trace_reader {
    struct byte_input input; /* the current piece, unwrapped */
    char *path;              /* of that piece; in a directory, of its file `data` */
    struct relay relay;
    struct trace_facts *facts;
    struct warnings *warnings;

    const struct trace_source *source;
    size_t pieces_opened;
    bool is_perf_data;
    struct progress progress;
};

/* Makes the next piece the current one. A cut ends the trace: what follows a gap in it would
 * show every block that was freed in the gap as a leak. */
struct error *trace_next_piece(struct trace_reader *trace, bool *found) MUST_CHECK;

/* Says that the trace ends early, and why. It is an error if no event came before. */
struct error *trace_report_cut(struct trace_reader *trace, const char *format, ...)
    PRINTF_LIKE(2, 3) MUST_CHECK;

struct error *refuse_piece_out_of_order(void) MUST_CHECK;

/* Oddities of one kind. A position is a line in text, and a byte in perf.data. */
struct tally {
    uint64_t count, first_position;
};

static inline void tally_add(struct tally *tally, uint64_t position)
{
    if (tally->count++ == 0)
        tally->first_position = position;
}

void trace_warn_of_tally(const struct trace_reader *trace, struct tally tally, const char *what,
                         const char *consequence);
