/* Reads JSON that is too large to hold as a tree, which is all that jansson offers. This only cuts
 * objects and arrays into their values; jansson parses each value that is wanted. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <jansson.h>
#include <math.h>

/* Set the first member and leave the rest zero. */
struct json_stream {
    int descriptor;
    ARRAY(char) buffer;
    size_t at;         /* the next byte */
    size_t line;       /* the number of line ends before it */
    size_t value_line; /* likewise, before the latest value */
    int failure;       /* of reading: an errno */
};

void json_stream_deinit(struct json_stream *stream);

/* A visitor takes exactly one value from the stream, by any of the functions below. */
typedef struct error *json_member_visitor(void *context, const char *key);
typedef struct error *json_item_visitor(void *context, size_t index);

/* Takes the whole input, which must be one object. */
struct error *json_stream_document(struct json_stream *stream, json_member_visitor *visit,
                                   void *context) MUST_CHECK;

/* The next value's first character; '\0' at the end. */
char json_stream_peek(struct json_stream *stream);

/* The next value must be an object, or an array. */
struct error *json_stream_members(struct json_stream *stream, json_member_visitor *visit,
                                  void *context) MUST_CHECK;
struct error *json_stream_items(struct json_stream *stream, json_item_visitor *visit, void *context)
    MUST_CHECK;

/* The next value as it is written, unchecked. It lasts until more is taken. */
struct span json_stream_text(struct json_stream *stream);
/* Parses what that returned. */
struct error *json_stream_parse(const struct json_stream *stream, struct span text, json_t **value)
    MUST_CHECK;
/* Both steps, and the value becomes a member of `object`. */
struct error *json_stream_store(struct json_stream *stream, json_t *object, const char *key)
    MUST_CHECK;

/* Members of a parsed object. They give NULL, 0 and NAN for what is missing or of another type. */

static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline uint64_t count_at(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return (uint64_t)MAX(count, 0);
}

static inline double real_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}
