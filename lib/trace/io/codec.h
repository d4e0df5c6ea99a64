/* The compressors and text encodings that may be wrapped around a trace. No I/O.
 *
 * libarchive cannot stand in for this: it checks no gzip checksum, limits no xz window, and drops
 * the last 64 KiB before a cut. */
#pragma once

#include "base/cursor.h"
#include "base/units.h"

#define ZLIB_CONST
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

enum {
    CODEC_SIGNATURE_SIZE = 512, /* enough to recognize any of them */
    CODEC_MAX_WINDOW_LOG = 27,  /* 128 MiB: `zstd --ultra -22`, and twice `xz -9` */
    /* Real traces shrink up to a few hundred times: every event has a time of its own. */
    CODEC_MAX_EXPANSION = 5000,
};

enum codec_status {
    CODEC_INSIDE,   /* the data may not end here */
    CODEC_BOUNDARY, /* it may, or another stream may follow */
    /* Failures, after which there must be no further step. */
    CODEC_DAMAGED,
    CODEC_WINDOW_TOO_LARGE,
    CODEC_UNAVAILABLE,
};

struct codec_output {
    unsigned char *at, *end;
};

struct codec {
    const char *name;
    bool is_compressor;
    /* Decodes as much as it can, advancing both arguments. */
    enum codec_status (*step)(struct codec *codec, struct cursor *in, struct codec_output *out);
    enum codec_status status; /* for the caller to keep that of the last step */

    /* The first step starts the one that it needs. */
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
    iconv_t unicode;
};

/* NULL if the data starts like none of them. */
struct codec *codec_create_for(const unsigned char *start, size_t size);
struct codec *codec_create_zstd(void);
void codec_destroy(struct codec *codec);

static inline bool codec_expands_too_far(uint64_t packed, uint64_t unpacked)
{
    return unpacked > 64 * MIB && unpacked / CODEC_MAX_EXPANSION > packed;
}
