#include "trace/io/codec.h"

#include "base/memory.h"

#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static size_t room_in(const struct codec_output *out)
{
    return (size_t)(out->end - out->at);
}

static void *create_gzip(const struct codec *codec)
{
    enum {
        EXPECT_GZIP_HEADER = 16
    };
    (void)codec;
    z_stream *stream = must_alloc(1, sizeof *stream);
    return must_exist(inflateInit2(stream, MAX_WBITS + EXPECT_GZIP_HEADER) == Z_OK ? stream : NULL);
}

static enum codec_status step_gzip(void *state, struct cursor *in, struct codec_output *out)
{
    z_stream *stream = state;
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

static void destroy_gzip(void *state)
{
    inflateEnd(state);
    free(state);
}

static bool restart_xz(lzma_stream *stream)
{
    return lzma_stream_decoder(stream, ((uint64_t)1 << CODEC_MAX_WINDOW_LOG) + MIB, 0) == LZMA_OK;
}

static void *create_xz(const struct codec *codec)
{
    (void)codec;
    lzma_stream *stream = must_alloc(1, sizeof *stream);
    return must_exist(restart_xz(stream) ? stream : NULL);
}

static enum codec_status step_xz(void *state, struct cursor *in, struct codec_output *out)
{
    lzma_stream *stream = state;
    stream->next_in = in->at;
    stream->avail_in = cursor_left(in);
    stream->next_out = out->at;
    stream->avail_out = room_in(out);
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    in->at = stream->next_in;
    out->at = stream->next_out;
    if (result == LZMA_STREAM_END && restart_xz(stream))
        return CODEC_BOUNDARY;
    if (result == LZMA_MEMLIMIT_ERROR)
        return CODEC_WINDOW_TOO_LARGE;
    return result == LZMA_OK || result == LZMA_BUF_ERROR ? CODEC_INSIDE : CODEC_DAMAGED;
}

static void destroy_xz(void *state)
{
    lzma_end(state);
    free(state);
}

static void *create_zstd(const struct codec *codec)
{
    (void)codec;
    ZSTD_DCtx *context = must_exist(ZSTD_createDCtx());
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, CODEC_MAX_WINDOW_LOG);
    return context;
}

static enum codec_status step_zstd(void *state, struct cursor *in, struct codec_output *out)
{
    ZSTD_inBuffer from = {in->at, cursor_left(in), 0};
    ZSTD_outBuffer to = {out->at, room_in(out), 0};
    size_t result = ZSTD_decompressStream(state, &to, &from);
    in->at += from.pos;
    out->at += to.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return CODEC_WINDOW_TOO_LARGE;
    if (ZSTD_isError(result))
        return CODEC_DAMAGED;
    return result == 0 ? CODEC_BOUNDARY : CODEC_INSIDE;
}

static void destroy_zstd(void *state)
{
    ZSTD_freeDCtx(state);
}

static void *create_unicode(const struct codec *codec)
{
    iconv_t converter = iconv_open("UTF-8", codec->name);
    return (intptr_t)converter == -1 ? NULL : converter;
}

static enum codec_status step_unicode(void *state, struct cursor *in, struct codec_output *out)
{
    char *from = (char *)in->at;
    char *to = (char *)out->at;
    size_t left = cursor_left(in);
    size_t room = room_in(out);
    bool stopped = iconv(state, &from, &left, &to, &room) == (size_t)-1;
    in->at = (unsigned char *)from;
    out->at = (unsigned char *)to;
    if (!stopped)
        return CODEC_BOUNDARY;
    return errno == EILSEQ ? CODEC_DAMAGED : CODEC_INSIDE;
}

static void destroy_unicode(void *state)
{
    iconv_close(state);
}

static void *create_stateless(const struct codec *codec)
{
    return (void *)codec;
}

static enum codec_status step_returns(void *state, struct cursor *in, struct codec_output *out)
{
    (void)state;
    for (; in->at < in->end && out->at < out->end; in->at++)
        *out->at++ = *in->at == '\r' ? '\n' : *in->at;
    return CODEC_BOUNDARY;
}

static void destroy_stateless(void *state)
{
    (void)state;
}

static const struct codec returns_codec = {"CR", false, create_stateless, step_returns,
                                           destroy_stateless};
static const struct codec gzip_codec = {"gzip", true, create_gzip, step_gzip, destroy_gzip};
static const struct codec xz_codec = {"xz", true, create_xz, step_xz, destroy_xz};
const struct codec zstd_codec = {"zstd", true, create_zstd, step_zstd, destroy_zstd};
static const struct codec utf16le_codec = {"UTF-16LE", false, create_unicode, step_unicode,
                                           destroy_unicode};
static const struct codec utf16be_codec = {"UTF-16BE", false, create_unicode, step_unicode,
                                           destroy_unicode};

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

const struct codec *codec_recognize(const unsigned char *start, size_t size)
{
    static const struct {
        const char *pattern;
        size_t length;
        const struct codec *codec;
    } signatures[] = {
        {"\x1f\x8b", 2, &gzip_codec},
        {"\3757zXZ\0", 6, &xz_codec},
        {"\x28\xb5\x2f\xfd", 4, &zstd_codec},
        {"?\x2a\x4d\x18", 4, &zstd_codec}, /* a skippable frame, with which pzstd starts */
        {"\xff\xfe", 2, &utf16le_codec},
        {"\xfe\xff", 2, &utf16be_codec},
        {"?\0?\0?\0?\0", 8, &utf16le_codec},
        {"\0?\0?\0?\0?", 8, &utf16be_codec},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (matches(start, size, signatures[i].pattern, signatures[i].length))
            return signatures[i].codec;
    return has_only_returns(start, size) ? &returns_codec : NULL;
}
