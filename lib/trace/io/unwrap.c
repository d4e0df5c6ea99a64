#include "trace/io/unwrap.h"

#include "trace/io/codec.h"

#include <inttypes.h>

enum {
    MAX_LAYERS = 4,
    LONGEST_CHARACTER = 4
};

/* Tapes and xz pad a compressed stream with zeros. */
static void skip_padding(struct byte_input *encoded)
{
    while (input_fill(encoded, 1) > 0 && *encoded->at == 0) /* NOLINT(*.NullDereference) */
        encoded->at++;
}

/* Returns whether anything was consumed or produced. */
static bool step(struct codec *codec, struct byte_input *encoded, struct codec_output *out)
{
    if (codec->status >= CODEC_DAMAGED)
        return false;
    if (codec->status == CODEC_BOUNDARY && codec->is_compressor)
        skip_padding(encoded);
    size_t available = input_fill(encoded, LONGEST_CHARACTER);
    if (available == 0 && codec->status == CODEC_BOUNDARY)
        return false;

    const unsigned char *start = out->at;
    struct cursor in = cursor_over(encoded->at, available);
    codec->status = codec->step(codec, &in, out);
    encoded->at += available - cursor_left(&in);
    return cursor_left(&in) < available || out->at > start;
}

static void explain_end(struct byte_input *input)
{
    const char *name = input->codec->name;
    enum codec_status status = input->codec->status;
    input->error = input_take_error(input->encoded);
    if (input->error)
        return;
    if (input->encoded->damage)
        input->damage = must_strdup(input->encoded->damage);
    else if (status == CODEC_UNAVAILABLE)
        input->error =
            error_new("it is %s, which cannot be converted here; save it as UTF-8", name);
    else if (status == CODEC_WINDOW_TOO_LARGE)
        input->error = error_new("its %s window is larger than 128 MiB; unpack it first", name);
    else if (status != CODEC_BOUNDARY)
        input->damage =
            must_format("the %s data is %s byte %" PRIu64, name,
                        status == CODEC_DAMAGED ? "damaged at or before" : "cut short at",
                        input_offset(input->encoded));
}

static size_t read_decoded(struct byte_input *input, unsigned char *into, size_t room)
{
    const struct byte_input *stored = input->encoded;
    while (stored->encoded)
        stored = stored->encoded;
    if (codec_expands_too_far(stored->end_offset, input->end_offset)) {
        input->error = error_new("its %s data expands more than %d times, which no trace does",
                                 input->codec->name, CODEC_MAX_EXPANSION);
        return 0;
    }
    struct codec_output out = {into, into + room};
    while (out.at == into && step(input->codec, input->encoded, &out))
        continue;
    if (out.at == into)
        explain_end(input);
    return (size_t)(out.at - into);
}

struct error *input_unwrap(struct byte_input *input)
{
    for (int layers = 0;; layers++) {
        size_t size = input_fill(input, CODEC_SIGNATURE_SIZE);
        struct codec *codec = codec_create_for(input->at, size);
        if (!codec)
            return NULL;
        if (layers == MAX_LAYERS) {
            codec_destroy(codec);
            return error_new("it is compressed or encoded more than %d times over", MAX_LAYERS);
        }
        struct byte_input *encoded = memcpy(must_alloc(1, sizeof *input), input, sizeof *input);
        input_init(input, -1, input->progress);
        input->read = read_decoded;
        input->encoded = encoded;
        input->codec = codec;
    }
}
