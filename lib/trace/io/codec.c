#include "trace/io/codec.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd_errors.h>

static size_t room_in(const struct codec_output *out)
{
    return (size_t)(out->end - out->at);
}

static enum codec_status step_gzip(struct codec *codec, struct cursor *in, struct codec_output *out)
{
    const int expect_gzip_header = 16;
    z_stream *stream = &codec->gzip;
    if (!stream->state && inflateInit2(stream, MAX_WBITS + expect_gzip_header) != Z_OK)
        return CODEC_UNAVAILABLE;
    stream->next_in = in->at;
    stream->avail_in = (uInt)cursor_left(in);
    stream->next_out = out->at;
    stream->avail_out = (uInt)room_in(out);
    int result = inflate(stream, Z_NO_FLUSH);
    in->at = stream->next_in;
    out->at = stream->next_out;
    if (result == Z_STREAM_END && inflateReset(stream) == Z_OK)
        return CODEC_BOUNDARY;
    return result == Z_OK || result == Z_BUF_ERROR ? CODEC_INSIDE : CODEC_DAMAGED;
}

static bool start_xz(lzma_stream *stream)
{
    return lzma_stream_decoder(stream, ((uint64_t)1 << CODEC_MAX_WINDOW_LOG) + MIB, 0) == LZMA_OK;
}

static enum codec_status step_xz(struct codec *codec, struct cursor *in, struct codec_output *out)
{
    lzma_stream *stream = &codec->xz;
    if (!stream->internal && !start_xz(stream))
        return CODEC_UNAVAILABLE;
    stream->next_in = in->at;
    stream->avail_in = cursor_left(in);
    stream->next_out = out->at;
    stream->avail_out = room_in(out);
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    in->at = stream->next_in;
    out->at = stream->next_out;
    if (result == LZMA_STREAM_END && start_xz(stream))
        return CODEC_BOUNDARY;
    if (result == LZMA_MEMLIMIT_ERROR)
        return CODEC_WINDOW_TOO_LARGE;
    return result == LZMA_OK || result == LZMA_BUF_ERROR ? CODEC_INSIDE : CODEC_DAMAGED;
}

static enum codec_status step_zstd(struct codec *codec, struct cursor *in, struct codec_output *out)
{
    if (!codec->zstd) {
        codec->zstd = must_exist(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(codec->zstd, ZSTD_d_windowLogMax, CODEC_MAX_WINDOW_LOG);
    }
    ZSTD_inBuffer from = {in->at, cursor_left(in), 0};
    ZSTD_outBuffer to = {out->at, room_in(out), 0};
    size_t result = ZSTD_decompressStream(codec->zstd, &to, &from);
    in->at += from.pos;
    out->at += to.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return CODEC_WINDOW_TOO_LARGE;
    if (ZSTD_isError(result))
        return CODEC_DAMAGED;
    return result == 0 ? CODEC_BOUNDARY : CODEC_INSIDE;
}

static enum codec_status step_unicode(struct codec *codec, struct cursor *in,
                                      struct codec_output *out)
{
    iconv_t converter = codec->unicode ?: iconv_open("UTF-8", codec->name);
    if ((intptr_t)converter == -1)
        return CODEC_UNAVAILABLE;
    codec->unicode = converter;
    size_t left = cursor_left(in);
    size_t room = room_in(out);
    if (iconv(converter, (char **)&in->at, &left, (char **)&out->at, &room) != (size_t)-1)
        return CODEC_BOUNDARY;
    return errno == EILSEQ ? CODEC_DAMAGED : CODEC_INSIDE;
}

static enum codec_status step_returns(struct codec *codec, struct cursor *in,
                                      struct codec_output *out)
{
    (void)codec;
    for (; in->at < in->end && out->at < out->end; in->at++)
        *out->at++ = *in->at == '\r' ? '\n' : *in->at;
    return CODEC_BOUNDARY;
}

/* In a pattern, `?` stands for any byte but NUL. */
static bool matches(const unsigned char *start, size_t size, const char *pattern, size_t length)
{
    if (size < length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (pattern[i] == '?' ? start[i] == 0 : start[i] != (unsigned char)pattern[i])
            return false;
    return true;
}

/* Text whose lines end in a carriage return alone. */
static bool has_only_returns(const unsigned char *start, size_t size)
{
    return size > 0 && memchr(start, '\r', size - 1) && !memchr(start, '\n', size) &&
           !memchr(start, '\0', size);
}

static struct codec *create(struct codec codec)
{
    return memcpy(must_alloc(1, sizeof codec), &codec, sizeof codec);
}

struct codec *codec_create_zstd(void)
{
    return create((struct codec){"zstd", true, .step = step_zstd});
}

struct codec *codec_create_for(const unsigned char *start, size_t size)
{
    if (matches(start, size, "\x1f\x8b", 2))
        return create((struct codec){"gzip", true, .step = step_gzip});
    if (matches(start, size, "\3757zXZ\0", 6))
        return create((struct codec){"xz", true, .step = step_xz});
    /* The second is a skippable frame, with which pzstd starts. */
    if (matches(start, size, "\x28\xb5\x2f\xfd", 4) || matches(start, size, "?\x2a\x4d\x18", 4))
        return codec_create_zstd();
    if (matches(start, size, "\xff\xfe", 2) || matches(start, size, "?\0?\0?\0?\0", 8))
        return create((struct codec){"UTF-16LE", .step = step_unicode});
    if (matches(start, size, "\xfe\xff", 2) || matches(start, size, "\0?\0?\0?\0?", 8))
        return create((struct codec){"UTF-16BE", .step = step_unicode});
    return has_only_returns(start, size) ? create((struct codec){"CR", .step = step_returns})
                                         : NULL;
}

void codec_destroy(struct codec *codec)
{
    if (!codec)
        return;
    inflateEnd(&codec->gzip);
    lzma_end(&codec->xz);
    ZSTD_freeDCtx(codec->zstd);
    if (codec->unicode)
        iconv_close(codec->unicode);
    free(codec);
}
