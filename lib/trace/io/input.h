/* A buffered stream of bytes that parsers read in place. It is read, not mapped, so that memory
 * stays flat and a file that shrinks under us is a short trace rather than a crash. A failed read
 * looks like the end; the error is kept for input_take_error. */
#pragma once

#include "base/error.h"

struct codec;

/* Shared by all the files of a trace. */
struct progress {
    void (*report)(uint64_t done, uint64_t total); /* or NULL */
    uint64_t done, total;
};

struct byte_input {
    unsigned char *at, *end; /* the unread part of the buffer; advance `at` to consume */
    unsigned char *buffer;
    size_t capacity;
    uint64_t end_offset; /* of `end` in the stream */
    /* Like read(2): from the descriptor, or else from `encoded` through `codec`. */
    size_t (*read)(struct byte_input *input, unsigned char *into, size_t room);
    int descriptor;
    struct byte_input *encoded;
    struct codec *codec;
    int64_t file_start; /* where the stream starts in a seekable file, else -1 */
    uint64_t file_size; /* or 0 */
    struct progress *progress;
    bool exhausted;
    struct error *error;
    char *damage; /* why decoding ended early, or NULL */
};

/* Takes over the descriptor. */
void input_init(struct byte_input *input, int descriptor, struct progress *progress);
/* "-" reads the descriptor `stream`. */
struct error *input_open(struct byte_input *input, const char *path, int stream,
                         struct progress *progress) MUST_CHECK;
/* For a file that the user did not name: it must be regular, and adds to the progress's total. */
struct error *input_open_member(struct byte_input *input, const char *path,
                                struct progress *progress) MUST_CHECK;
/* May be called again. */
void input_close(struct byte_input *input);
struct error *input_take_error(struct byte_input *input) MUST_CHECK;

size_t input_refill(struct byte_input *input, size_t wanted);

/* Returns how many bytes are at `at`: fewer than `wanted` only at the end. May move the buffer. */
static inline size_t input_fill(struct byte_input *input, size_t wanted)
{
    size_t available = (size_t)(input->end - input->at);
    return available >= wanted ? available : input_refill(input, wanted);
}

static inline uint64_t input_offset(const struct byte_input *input)
{
    return input->end_offset - (uint64_t)(input->end - input->at);
}

/* False if the stream ends first. */
bool input_skip(struct byte_input *input, uint64_t size);

/* Allows input_copy_at, by copying a pipe to a temporary file. Nothing must be consumed yet. */
struct error *input_make_seekable(struct byte_input *input) MUST_CHECK;
bool input_holds(const struct byte_input *input, uint64_t offset, uint64_t size);
/* Leaves the stream where it is, and returns how much was there. */
size_t input_copy_at(const struct byte_input *input, uint64_t offset, void *into, size_t size);
/* Whether `buffered` points into the buffer of a seekable file, and if so at which offset. */
bool input_can_reread(const struct byte_input *input, const void *buffered, uint64_t *offset);
