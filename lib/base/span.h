/* A piece of text that is not NUL-terminated, and the steps that line parsers share. */
#pragma once

#include "base/memory.h"

#include <string.h>

struct span {
    const char *at, *end;
};

/* For "%.*s". */
#define SPAN_ARGUMENTS(span) (int)span_length(span), (span).at

static inline struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static inline size_t span_length(struct span span)
{
    return (size_t)(span.end - span.at);
}

/* The caller frees it. */
static inline char *span_copy(struct span span)
{
    return must_copy_text(span.at, span_length(span));
}

static inline bool span_is_empty(struct span span)
{
    return span.at == span.end;
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return span_length(span) >= length && memcmp(span.at, prefix, length) == 0;
}

static inline bool span_ends_with(struct span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return span_length(span) >= length && memcmp(span.end - length, suffix, length) == 0;
}

static inline bool span_equals(struct span span, const char *text)
{
    return span_length(span) == strlen(text) && span_starts_with(span, text);
}

static inline const char *span_find(struct span span, const char *text)
{
    return memmem(span.at, span_length(span), text, strlen(text));
}

static inline bool span_drop_prefix(struct span *span, const char *prefix)
{
    bool found = span_starts_with(*span, prefix);
    if (found)
        span->at += strlen(prefix);
    return found;
}

static inline bool span_drop_suffix(struct span *span, const char *suffix)
{
    bool found = span_ends_with(*span, suffix);
    if (found)
        span->end -= strlen(suffix);
    return found;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct span span_trim(struct span span)
{
    while (span.at < span.end && is_blank(*span.at))
        span.at++;
    while (span.at < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

/* The span_take functions remove what they return. */
static inline struct span span_take_word(struct span *span)
{
    while (span->at < span->end && is_blank(*span->at))
        span->at++;
    const char *start = span->at;
    while (span->at < span->end && !is_blank(*span->at))
        span->at++;
    return (struct span){start, span->at};
}

static inline struct span span_take_last_word(struct span *span)
{
    while (span->at < span->end && is_blank(span->end[-1]))
        span->end--;
    const char *end = span->end;
    while (span->at < span->end && !is_blank(span->end[-1]))
        span->end--;
    return (struct span){span->end, end};
}

/* Up to the delimiter, which is dropped, or else all of it. */
static inline struct span span_take_until(struct span *span, char delimiter)
{
    const char *found = memchr(span->at, delimiter, span_length(*span));
    struct span taken = {span->at, found ? found : span->end};
    span->at = found ? found + 1 : span->end;
    return taken;
}

/* These take leading digits; false if there are none or too many for 64 bits. */
bool span_take_decimal(struct span *span, uint64_t *value);
bool span_take_hex(struct span *span, uint64_t *value);
/* Decimal, or hex after "0x". */
bool span_take_number(struct span *span, uint64_t *value);
