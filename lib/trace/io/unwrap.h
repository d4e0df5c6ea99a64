/* Feeds an input from another one, through a codec. */
#pragma once

#include "trace/io/codec.h"
#include "trace/io/input.h"

/* While the input starts like a codec's data, makes it yield the decoded bytes instead. Nothing
 * must be consumed yet. */
struct error *input_unwrap(struct byte_input *input) MUST_CHECK;

/* Like read(2). At damage it sets `damage` or `error` in the input that it feeds, and returns 0. */
size_t decoder_read(struct decoder *decoder, struct byte_input *fed, struct codec_output out);
void decoder_destroy(struct decoder *decoder);
