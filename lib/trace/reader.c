#include "trace/reader.h"

#include "trace/io/unwrap.h"

#include <inttypes.h>
#include <sys/stat.h>

/* Returns what to say of a file that people may take for a trace, or NULL. */
static const char *describe_foreign(const unsigned char *start, size_t size)
{
    static const struct {
        size_t offset;
        const char *signature, *description;
    } kinds[] = {
        {0, "BZh91AY", "compressed with bzip2; pipe it through `bzip2 -dc`"},
        {0, "\x04\x22\x4d\x18", "compressed with lz4; pipe it through `lz4 -dc`"},
        {0, "PK\x03\x04", "a zip archive; unpack it first"},
        {257, "ustar", "a tar archive; unpack it first"},
        {0, "\177ELF", "a program or a core dump, not a trace"},
        {0, "\027\010\104tracing", "a trace-cmd recording; record with perf or perf-leak"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].signature);
        if (size >= kinds[i].offset + length &&
            memcmp(start + kinds[i].offset, kinds[i].signature, length) == 0)
            return kinds[i].description;
    }
    return NULL;
}

static struct error *recognize_piece(struct reading *reading)
{
    struct input *input = &reading->input;
    TRY(input_unwrap(input));
    size_t size = input_fill(input, CODEC_SIGNATURE_SIZE);
    TRY(input_take_error(input));
    bool is_first = reading->pieces_opened == 1;
    if (size == 0 && (is_first || reading->is_perf_data))
        return error_new("it is empty; a trace is perf.data or the output of `perf script`");

    bool is_perf_data = looks_like_perf_data(input->at, size);
    const char *foreign = is_perf_data ? NULL : describe_foreign(input->at, size);
    if (foreign)
        return error_new("it is %s", foreign);
    if (!is_first && is_perf_data != reading->is_perf_data)
        return error_new("the pieces of a trace must be all perf.data or all text");
    reading->is_perf_data = is_perf_data;
    return NULL;
}

static struct error *open_piece(struct reading *reading)
{
    const char *path = reading->source->paths[reading->pieces_opened++];
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        free(reading->directory_member);
        path = reading->directory_member = must_format("%s/data", path);
        reading->path = path;
        TRY(error_wrap(
            input_open_member(&reading->input, path, &reading->progress),
            "it is a directory, but without the file `data` of `perf record --threads`"));
    } else {
        reading->path = path;
        TRY(input_open(&reading->input, path, &reading->progress));
    }
    return recognize_piece(reading);
}

struct error *reading_next_piece(struct reading *reading, bool *found)
{
    *found = false;
    TRY(input_take_error(&reading->input));
    if (reading->input.damage && !reading->facts->truncated)
        TRY(reading_report_cut(reading, "its end is unreadable"));
    if (reading->pieces_opened == reading->source->path_count || reading->facts->truncated)
        return NULL;
    input_close(&reading->input);
    *found = true;
    return open_piece(reading);
}

struct error *reading_report_cut(struct reading *reading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cut = must_vformat(format, arguments);
    va_end(arguments);

    relay_drain(&reading->relay);
    reading->facts->truncated = true;
    if (reading->facts->samples == 0)
        return error_new("%s, and no event comes before it", cut);

    AUTO_FREE char *cause = NULL;
    if (reading->source->path_count > 1)
        must_append(&cause, ": ", "%s", reading->path);
    if (reading->input.damage)
        must_append(&cause, ": ", "%s", reading->input.damage);
    must_append(&cause, ": ", "%s", cut);
    warnings_add(reading->warnings, "%s; reporting the %" PRIu64 " events before it", cause,
                 reading->facts->samples);
    return NULL;
}

struct error *refuse_piece_out_of_order(void)
{
    return error_new("it starts no later than the piece before it; name each piece once, oldest "
                     "first");
}
