/* Cuts text into lines. Where perf's standard error went to the same file, its messages lie
 * wherever the output happened to be flushed, even within a number; those are taken out here. */
#pragma once

#include "base/span.h"
#include "trace/io/input.h"

enum text_status {
    TEXT_LINE,
    TEXT_LAST_LINE, /* what follows the last newline; it may be empty */
    TEXT_TOO_LONG,
};

enum {
    TEXT_MAX_LINE_LENGTH = 1024 * 1024
};

struct text_input {
    struct byte_input *input;
    uint64_t line_number; /* of the line taken last */
    bool perf_told_of_loss;
};

/* Steps over a byte-order mark. */
void text_input_start(struct text_input *text);

/* What these return is valid until the next call. */
enum text_status text_input_next_line(struct text_input *text, struct span *line);
/* Takes, with their newlines, some of the frame lines ahead, if they are laid out as perf does it.
 * Such lines are nine tenths of a trace. */
struct span text_input_take_frames(struct text_input *text);
