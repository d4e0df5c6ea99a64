#include "base/io/json_stream.h"

#include "base/units.h"

#include <errno.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)

void json_stream_deinit(struct json_stream *stream)
{
    ARRAY_FREE(&stream->buffer);
}

static bool read_more(struct json_stream *stream)
{
    ARRAY_SPLICE(&stream->buffer, 0, stream->at, 0);
    stream->at = 0;
    ARRAY_RESERVE(&stream->buffer, stream->buffer.count + READ_SIZE);
    ssize_t count = TEMP_FAILURE_RETRY(
        read(stream->descriptor, stream->buffer.items + stream->buffer.count, READ_SIZE));
    if (count < 0)
        stream->failure = errno;
    stream->buffer.count += (size_t)MAX(count, 0);
    return count > 0;
}

/* The byte at that distance from the next one; '\0' beyond the end. */
static inline char look_ahead(struct json_stream *stream, size_t distance)
{
    while (UNLIKELY(stream->at + distance >= stream->buffer.count))
        if (!read_more(stream))
            return '\0';
    return stream->buffer.items[stream->at + distance];
}

char json_stream_peek(struct json_stream *stream)
{
    for (;; stream->at++) {
        char next = look_ahead(stream, 0);
        if (!is_blank(next) && next != '\n')
            return next;
        stream->line += next == '\n';
    }
}

static struct error *invalid(const struct json_stream *stream, size_t line, const char *problem)
{
    errno = stream->failure;
    return stream->failure ? error_from_errno("cannot read it")
                           : error_new("line %zu: it is not valid JSON: %s", line + 1, problem);
}

static bool take(struct json_stream *stream, char wanted)
{
    bool is_there = json_stream_peek(stream) == wanted;
    stream->at += is_there;
    return is_there;
}

static struct error *expect(struct json_stream *stream, char wanted)
{
    if (take(stream, wanted))
        return NULL;
    AUTO_FREE char *problem =
        must_format("'%c' expected%s", wanted, json_stream_peek(stream) ? "" : " near end of file");
    return invalid(stream, stream->line, problem);
}

/* From the opening quote at that distance to just past the closing one. */
static size_t skip_string(struct json_stream *stream, size_t distance)
{
    for (distance++;; distance++) {
        char next = look_ahead(stream, distance);
        if (next == '"' || next == '\n' || next == '\0')
            return distance + (next == '"');
        distance += next == '\\' && look_ahead(stream, distance + 1);
    }
}

struct span json_stream_text(struct json_stream *stream)
{
    json_stream_peek(stream);
    stream->value_line = stream->line;
    size_t length = 0;
    size_t depth = 0;
    for (char next; (next = look_ahead(stream, length));) {
        bool closes = next == '}' || next == ']';
        if (depth == 0 && (closes || next == ',' || next == ':'))
            break;
        depth = depth + (next == '{' || next == '[') - closes;
        stream->line += next == '\n';
        length = next == '"' ? skip_string(stream, length) : length + 1;
    }
    const char *start = stream->buffer.items + stream->at;
    stream->at += length;
    return (struct span){start, start + length};
}

struct error *json_stream_parse(const struct json_stream *stream, struct span text, json_t **value)
{
    json_error_t problem;
    *value = json_loadb(text.at, span_length(text), JSON_DECODE_ANY, &problem);
    return *value ? NULL
                  : invalid(stream, stream->value_line + (size_t)MAX(problem.line - 1, 0),
                            problem.text);
}

struct error *json_stream_store(struct json_stream *stream, json_t *object, const char *key)
{
    json_t *value;
    TRY(json_stream_parse(stream, json_stream_text(stream), &value));
    json_object_set_new_nocheck(object, key, value);
    return NULL;
}

static struct error *visit_member(struct json_stream *stream, json_member_visitor *visit,
                                  void *context)
{
    if (json_stream_peek(stream) != '"')
        return expect(stream, '"');
    json_auto_t *key = NULL;
    TRY(json_stream_parse(stream, json_stream_text(stream), &key));
    TRY(expect(stream, ':'));
    return visit(context, json_string_value(key));
}

struct error *json_stream_members(struct json_stream *stream, json_member_visitor *visit,
                                  void *context)
{
    TRY(expect(stream, '{'));
    if (take(stream, '}'))
        return NULL;
    do
        TRY(visit_member(stream, visit, context));
    while (take(stream, ','));
    return expect(stream, '}');
}

struct error *json_stream_items(struct json_stream *stream, json_item_visitor *visit, void *context)
{
    TRY(expect(stream, '['));
    if (take(stream, ']'))
        return NULL;
    size_t index = 0;
    do
        TRY(visit(context, index++));
    while (take(stream, ','));
    return expect(stream, ']');
}

struct error *json_stream_document(struct json_stream *stream, json_member_visitor *visit,
                                   void *context)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (look_ahead(stream, 2) && memcmp(stream->buffer.items, byte_order_mark, 3) == 0)
        stream->at = 3;
    TRY(json_stream_members(stream, visit, context));
    json_stream_peek(stream);
    return stream->at < stream->buffer.count || stream->failure
               ? invalid(stream, stream->line, "end of file expected")
               : NULL;
}
