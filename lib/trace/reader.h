/* What the readers of both kinds of trace share. */
#pragma once

#include "trace/io/input.h"
#include "trace/relay.h"

struct trace_reader {
    struct byte_input input; /* the current piece, unwrapped */
    const char *path;        /* of that piece; in a directory, of its file `data` */
    struct relay relay;
    struct trace_facts *facts;
    struct warnings *warnings;

    const struct trace_source *source;
    size_t pieces_opened;
    char *directory_member;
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

bool looks_like_perf_data(const void *start, size_t size);
struct error *read_perf_data(struct trace_reader *trace) MUST_CHECK;
struct error *read_script_text(struct trace_reader *trace) MUST_CHECK;
