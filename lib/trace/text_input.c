#include "trace/text_input.h"

void text_input_start(struct text_input *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size = strlen(byte_order_mark);
    struct input *input = text->input;
    if (input_fill(input, size) >= size && memcmp(input->at, byte_order_mark, size) == 0)
        input->at += size;
}

static struct span unread(const struct input *input)
{
    return (struct span){(const char *)input->at, (const char *)input->end};
}

/* Where one of perf's messages starts, if the line ends with one. */
static const char *find_message(struct span line)
{
    static const struct {
        const char *start, *end;
    } messages[] = {
        {"Warning:", "Warning:"},
        {"Failed to open ", ", continuing without symbols"},
        {"no symbols found in ", ", maybe install a debug package?"},
    };
    span_drop_suffix(&line, "\r");
    if (span_is_empty(line) || (line.end[-1] != ':' && line.end[-1] != 's' && line.end[-1] != '?'))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (span_ends_with(line, messages[i].end))
            return span_find(line, messages[i].start);
    return NULL;
}

static bool drop_line(struct text_input *text, struct span *rest, const char *expected)
{
    struct span after = *rest;
    struct span line = span_take_until(&after, '\n');
    if (line.end == after.at || !span_equals(span_trim(line), expected))
        return false;
    *rest = after;
    text->line_number++;
    return true;
}

/* Takes the text that follows "Warning:" if it is one of those whose length is known. */
static bool drop_warning_text(struct text_input *text, struct span *rest)
{
    struct span after = *rest;
    struct span line = span_trim(span_take_until(&after, '\n'));
    bool is_loss = span_starts_with(line, "Processed ") && span_find(line, " and lost ");
    if (!is_loss && !span_ends_with(line, " out of order events recorded."))
        return false;
    *rest = after;
    text->line_number++;
    text->perf_told_of_loss |= is_loss;
    if (is_loss && drop_line(text, rest, "") && drop_line(text, rest, "Check IO/CPU overload!"))
        drop_line(text, rest, "");
    return true;
}

/* Moves the `kept` bytes before a message up to the text after it. */
static bool cut_out_message(struct text_input *text, size_t kept, size_t line_length)
{
    enum {
        LONGEST_WARNING = 256
    };
    struct input *input = text->input;
    input_fill(input, line_length + LONGEST_WARNING);
    struct span rest = unread(input);
    struct span message = {rest.at + kept, rest.at + line_length};
    rest.at += line_length + 1;
    if (span_starts_with(message, "Warning:") && !drop_warning_text(text, &rest))
        return false;
    text->line_number++;
    unsigned char *start = input->at + (rest.at - unread(input).at) - kept;
    input->at = memmove(start, input->at, kept);
    return true;
}

/* Leaves the line unread. */
static enum text_status find_line(struct input *input, struct span *line)
{
    for (size_t searched = 0;;) {
        size_t available = input_fill(input, searched + 1);
        *line = unread(input);
        const char *newline = memchr(line->at + searched, '\n', available - searched);
        line->end = newline ?: line->end;
        if (span_length(*line) > TEXT_MAX_LINE_LENGTH)
            return TEXT_TOO_LONG;
        if (newline)
            return TEXT_LINE;
        if (available == searched)
            return TEXT_LAST_LINE;
        searched = available;
    }
}

enum text_status text_input_next_line(struct text_input *text, struct span *line)
{
    enum {
        MAX_MESSAGES_IN_LINE = 64
    };
    enum text_status status = find_line(text->input, line);
    for (int i = 0; i < MAX_MESSAGES_IN_LINE && status == TEXT_LINE; i++) {
        const char *message = find_message(*line);
        if (!message)
            break;
        bool was_cut = cut_out_message(text, (size_t)(message - line->at), span_length(*line));
        status = find_line(text->input, line);
        if (!was_cut)
            break;
    }
    text->line_number++;
    text->input->at += span_length(*line) + (status == TEXT_LINE);
    return status;
}

/* A tab, an address right-aligned in sixteen columns, a space and a name. An event's line can come
 * close to that if an editor has indented it. */
static bool starts_like_frame(const char *at, const char *end)
{
    typedef unsigned char column __attribute__((vector_size(16)));
    if (end - at < 19 || at[0] != '\t' || at[17] != ' ' || at[18] == ' ' || is_digit(at[18]))
        return false;
    column address;
    column before;
    memcpy(&address, at + 1, sizeof address);
    memcpy(&before, at, sizeof before);
    column fits = (column)((address - '0' < 10) | (address - 'a' < 6) |
                           ((address == ' ') & ((before == ' ') | (before == '\t'))));
    uint64_t halves[2];
    memcpy(halves, &fits, sizeof halves);
    return (halves[0] & halves[1]) == UINT64_MAX;
}

struct span text_input_take_frames(struct text_input *text)
{
    struct span rest = unread(text->input);
    struct span frames = {rest.at, rest.at};
    const char *last = frames.at;
    uint64_t count = 0;
    for (const char *newline; starts_like_frame(frames.end, rest.end) &&
                              (newline = memchr(frames.end, '\n', (size_t)(rest.end - frames.end)));
         count++) {
        last = frames.end;
        frames.end = newline + 1;
    }
    /* What follows a message is the rest of a line, so only the last line can hold one. */
    if (count > 0 && find_message((struct span){last, frames.end - 1})) {
        frames.end = last;
        count--;
    }
    text->line_number += count;
    text->input->at += span_length(frames);
    return frames;
}
