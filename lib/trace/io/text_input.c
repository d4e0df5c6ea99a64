#include "trace/io/text_input.h"

void text_input_start(struct text_input *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size = strlen(byte_order_mark);
    struct byte_input *input = text->input;
    if (input_fill(input, size) >= size && memcmp(input->at, byte_order_mark, size) == 0)
        input->at += size;
}

static struct span unread(const struct byte_input *input)
{
    return (struct span){(const char *)input->at, (const char *)input->end};
}

static bool may_end_message(char last)
{
    return last == ':' || last == 's' || last == '?' || last == '\r';
}

/* Where one of perf's messages starts, if the line ends with one. */
static inline const char *find_message(struct span line)
{
    static const struct {
        const char *start, *end;
    } messages[] = {
        {"Warning:", "Warning:"},
        {"Failed to open ", ", continuing without symbols"},
        {"no symbols found in ", ", maybe install a debug package?"},
    };
    span_drop_suffix(&line, "\r");
    if (span_is_empty(line) || !may_end_message(line.end[-1]))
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
    struct byte_input *input = text->input;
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
static inline enum text_status find_line(struct byte_input *input, struct span *line)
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

typedef unsigned char sixteen_bytes __attribute__((vector_size(16)));
typedef uint64_t two_words __attribute__((vector_size(16)));

static sixteen_bytes load(const char *at)
{
    sixteen_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static bool any(sixteen_bytes bytes)
{
    return (((two_words)bytes)[0] | ((two_words)bytes)[1]) != 0;
}

/* A tab, an address right-aligned in sixteen columns, a space and a name. An event's line can come
 * close to that if an editor has indented it. */
static bool starts_like_frame(struct span text)
{
    const char *at = text.at;
    if (span_length(text) < 19 || at[0] != '\t' || at[17] != ' ' || at[18] == ' ' ||
        is_digit(at[18]))
        return false;
    sixteen_bytes address = load(at + 1);
    sixteen_bytes before = load(at);
    return !any((sixteen_bytes) ~((address - '0' < 10) | (address - 'a' < 6) |
                                  ((address == ' ') & ((before == ' ') | (before == '\t')))));
}

/* Steps over text in which a tab follows each newline, and returns how many newlines that was. It
 * may stop early. */
static uint64_t skim_indented_lines(struct span *text)
{
    enum {
        STEP = 2 * sizeof(sixteen_bytes),
        MAX_STEPS = 127 /* so that no counter overflows its byte */
    };
    sixteen_bytes counts = {0};
    const char *at = text->at;
    for (size_t steps = MIN((span_length(*text) - 1) / STEP, MAX_STEPS); steps > 0; steps--) {
        sixteen_bytes first = (sixteen_bytes)(load(at) == '\n');
        sixteen_bytes second = (sixteen_bytes)(load(at + 16) == '\n');
        if (any((first & (sixteen_bytes)(load(at + 1) != '\t')) |
                (second & (sixteen_bytes)(load(at + 17) != '\t'))))
            break;
        counts -= first + second;
        at += STEP;
    }
    text->at = at;

    const uint64_t even_bytes = 0x00ff00ff00ff00ffU;
    two_words pairs = ((two_words)counts & even_bytes) + ((two_words)counts >> 8 & even_bytes);
    return (pairs[0] + pairs[1]) * 0x0001000100010001U >> 48;
}

/* Where the unfinished line at the end of the text starts. */
static const char *start_of_line(struct span text)
{
    const char *newline = memrchr(text.at, '\n', span_length(text));
    return newline ? newline + 1 : text.at;
}

struct span text_input_take_frames(struct text_input *text)
{
    struct span rest = unread(text->input);
    struct span frames = {rest.at, rest.at};
    if (!starts_like_frame(rest))
        return frames;

    uint64_t count = skim_indented_lines(&rest);
    const char *newline = memchr(rest.at, '\n', span_length(rest));
    /* What follows a message is the rest of a line, so only the last line can hold one. */
    if (newline && !may_end_message(newline[-1])) {
        frames.end = newline + 1;
        count++;
    } else {
        frames.end = start_of_line((struct span){frames.at, rest.at});
    }
    text->line_number += count;
    text->input->at += span_length(frames);
    return frames;
}
