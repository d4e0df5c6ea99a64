#include "trace/io/unwrap.h"

#include <inttypes.h>

enum {
    MAX_LAYERS = 4,
    LONGEST_CHARACTER = 4
};

struct decoder {
    struct byte_input encoded;
    const struct codec *codec;
    void *state;
    enum codec_status status;
};

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    decoder->codec->destroy(decoder->state);
    input_close(&decoder->encoded);
    free(decoder);
}

static struct error *add_layer(struct byte_input *input, const struct codec *codec)
{
    void *state = codec->create(codec);
    if (!state)
        return error_new("it is %s, which this system cannot convert", codec->name);
    struct decoder *decoder = must_alloc(1, sizeof *decoder);
    *decoder = (struct decoder){*input, codec, state, CODEC_INSIDE};
    input_init(input, -1, input->progress);
    input->decoder = decoder;
    return NULL;
}

struct error *input_unwrap(struct byte_input *input)
{
    for (int layers = 0;; layers++) {
        size_t size = input_fill(input, CODEC_SIGNATURE_SIZE);
        const struct codec *codec = codec_recognize(input->at, size);
        if (!codec)
            return NULL;
        if (layers == MAX_LAYERS)
            return error_new("it is compressed or encoded more than %d times over", MAX_LAYERS);
        TRY(add_layer(input, codec));
    }
}

/* Tapes and xz pad a compressed stream with zeros. */
static void skip_padding(struct byte_input *encoded)
{
    while (input_fill(encoded, 1) > 0 && *encoded->at == 0) /* NOLINT(*.NullDereference) */
        encoded->at++;
}

/* Returns whether anything was consumed or produced. */
static bool step(struct decoder *decoder, struct codec_output *out)
{
    struct byte_input *encoded = &decoder->encoded;
    if (decoder->status == CODEC_DAMAGED || decoder->status == CODEC_WINDOW_TOO_LARGE)
        return false;
    if (decoder->status == CODEC_BOUNDARY && decoder->codec->is_compressor)
        skip_padding(encoded);
    size_t available = input_fill(encoded, LONGEST_CHARACTER);
    if (available == 0 && decoder->status == CODEC_BOUNDARY)
        return false;

    const unsigned char *start = out->at;
    struct cursor in = cursor_over(encoded->at, available);
    decoder->status = decoder->codec->step(decoder->state, &in, out);
    encoded->at += available - cursor_left(&in);
    return cursor_left(&in) < available || out->at > start;
}

static void explain_end(struct decoder *decoder, struct byte_input *fed)
{
    const char *name = decoder->codec->name;
    uint64_t offset = input_offset(&decoder->encoded);
    fed->error = input_take_error(&decoder->encoded);
    if (fed->error)
        return;
    if (decoder->encoded.damage)
        fed->damage = must_strdup(decoder->encoded.damage);
    else if (decoder->status == CODEC_WINDOW_TOO_LARGE)
        fed->error = error_new("its %s window is larger than 128 MiB; unpack it first", name);
    else if (decoder->status == CODEC_DAMAGED)
        fed->damage =
            must_format("the %s data is damaged at or before byte %" PRIu64, name, offset);
    else if (decoder->status == CODEC_INSIDE)
        fed->damage = must_format("the %s data is cut short at byte %" PRIu64, name, offset);
}

static uint64_t stored_bytes_read(const struct decoder *decoder)
{
    while (decoder->encoded.decoder)
        decoder = decoder->encoded.decoder;
    return decoder->encoded.end_offset;
}

size_t decoder_read(struct decoder *decoder, struct byte_input *fed, struct codec_output out)
{
    if (codec_expands_too_far(stored_bytes_read(decoder), fed->end_offset)) {
        fed->error = error_new("its %s data expands more than %d times, which no trace does",
                               decoder->codec->name, CODEC_MAX_EXPANSION);
        return 0;
    }
    const unsigned char *start = out.at;
    while (out.at == start && step(decoder, &out))
        continue;
    if (out.at == start)
        explain_end(decoder, fed);
    return (size_t)(out.at - start);
}
