/* Takes the layers of compression and encoding off an input, within limits that no trace needs to
 * pass. At damage the input ends, with its `damage` or `error` set. */
#pragma once

#include "trace/io/input.h"

/* While the input starts like a codec's data, makes it yield the decoded bytes instead. Nothing
 * must be consumed yet. */
struct error *input_unwrap(struct byte_input *input) MUST_CHECK;
