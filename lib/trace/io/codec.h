/* The compressors and text encodings that may be wrapped around a trace. No I/O. */
#pragma once

#include "base/cursor.h"
#include "base/units.h"

enum {
    CODEC_SIGNATURE_SIZE = 512, /* enough to recognize any of them */
    CODEC_MAX_WINDOW_LOG = 27   /* 128 MiB: `zstd --ultra -22`, and twice `xz -9` */
};

enum codec_status {
    CODEC_INSIDE,   /* the data may not end here */
    CODEC_BOUNDARY, /* it may, or another stream may follow */
    CODEC_DAMAGED,
    CODEC_WINDOW_TOO_LARGE,
};

struct codec_output {
    unsigned char *at, *end;
};

struct codec {
    const char *name;
    bool is_compressor;
    void *(*create)(const struct codec *codec); /* NULL if this system cannot decode it */
    /* Decodes as much as it can, advancing both arguments. */
    enum codec_status (*step)(void *state, struct cursor *in, struct codec_output *out);
    void (*destroy)(void *state);
};

extern const struct codec zstd_codec;

/* NULL if the data starts like none of them. */
const struct codec *codec_recognize(const unsigned char *start, size_t size);

/* Real traces shrink up to a few hundred times: every event has a time of its own. */
enum {
    CODEC_MAX_EXPANSION = 5000
};

static inline bool codec_expands_too_far(uint64_t packed, uint64_t unpacked)
{
    return unpacked > 64 * MIB && unpacked / CODEC_MAX_EXPANSION > packed;
}
