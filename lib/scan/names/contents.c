#include "scan/names/contents.h"

#include "base/cursor.h"

#include <inttypes.h>

enum {
    LEAST_TEXT = 7, /* a pointer has six bytes, and all may happen to be letters */
    SAMPLE_LENGTH = 56,
};

static bool is_plain(unsigned char byte)
{
    return (byte >= ' ' && byte < 0x7f) || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Of a UTF-8 character with several bytes, or 0. */
static size_t sequence_length(const unsigned char *bytes, size_t size)
{
    size_t length = *bytes < 0xc2 || *bytes > 0xf4 ? 0 : 2U + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    for (size_t i = 1; i < length; i++)
        if (i >= size || (bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static size_t text_length(const unsigned char *bytes, size_t size)
{
    size_t at = 0;
    for (size_t step; at < size; at += step) {
        step = is_plain(bytes[at]) ? 1 : sequence_length(bytes + at, size - at);
        if (step == 0)
            break;
    }
    return at;
}

static size_t longest_text(const unsigned char *bytes, size_t size, size_t *start)
{
    size_t longest = 0;
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = text_length(bytes + at, size - at);
        if (length > longest) {
            longest = length;
            *start = at;
        }
    }
    return longest;
}

static void append_escaped(char **sample, unsigned char byte)
{
    static const char special[] = "\"\\\n\t\r";
    const char *found = strchr(special, byte);
    if (found)
        must_append(sample, "", "\\%c", "\"\\ntr"[found - special]);
    else
        must_append(sample, "", is_plain(byte) ? "%c" : "\\x%02x", byte);
}

static char *sample_of_words(struct cursor bytes)
{
    char *sample = must_format("<0x%" PRIx64, cursor_u64(&bytes));
    while (cursor_left(&bytes) >= sizeof(uint64_t) && strlen(sample) < SAMPLE_LENGTH / 2)
        must_append(&sample, " ", "0x%" PRIx64, cursor_u64(&bytes));
    must_append(&sample, "", ">");
    return sample;
}

char *sample_of_contents(const unsigned char *bytes, uint64_t size)
{
    size_t start = 0;
    size_t length = longest_text(bytes, MIN(size, SAMPLE_WINDOW), &start);
    if (length < LEAST_TEXT)
        return sample_of_words(cursor_over(bytes, MIN(size, SAMPLE_WINDOW)));
    char *sample = must_strdup("");
    for (size_t i = 0; i < length && strlen(sample) < SAMPLE_LENGTH; i++)
        append_escaped(&sample, bytes[start + i]);
    return sample;
}
