#include "trace/reader.h"

#include "trace/io/codec.h"
#include "trace/io/unwrap.h"
#include "trace/perf/header.h"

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

static struct error *recognize_piece(struct trace_reader *trace)
{
    struct byte_input *input = &trace->input;
    TRY(input_unwrap(input));
    size_t size = input_fill(input, CODEC_SIGNATURE_SIZE);
    TRY(input_take_error(input));
    bool is_first = trace->pieces_opened == 1;
    if (size == 0 && (is_first || trace->is_perf_data))
        return error_new("it is empty; a trace is perf.data or the output of `perf script`");

    bool is_perf_data = looks_like_perf_data(input->at, size);
    const char *foreign = is_perf_data ? NULL : describe_foreign(input->at, size);
    if (foreign)
        return error_new("it is %s", foreign);
    if (!is_first && is_perf_data != trace->is_perf_data)
        return error_new("the pieces of a trace must be all perf.data or all text");
    trace->is_perf_data = is_perf_data;
    return NULL;
}

static struct error *open_piece(struct trace_reader *trace)
{
    const char *path = trace->source->paths[trace->pieces_opened++];
    struct stat status;
    bool is_directory =
        strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    free(trace->path);
    trace->path = must_format(is_directory ? "%s/data" : "%s", path);
    if (is_directory)
        TRY(error_wrap(
            input_open_member(&trace->input, trace->path, &trace->progress),
            "it is a directory, but without the file `data` of `perf record --threads`"));
    else
        TRY(input_open(&trace->input, path, trace->source->stream, &trace->progress));
    return recognize_piece(trace);
}

struct error *trace_next_piece(struct trace_reader *trace, bool *found)
{
    *found = false;
    TRY(input_take_error(&trace->input));
    if (trace->input.damage && !trace->facts->truncated)
        TRY(trace_report_cut(trace, "its end is unreadable"));
    if (trace->pieces_opened == trace->source->path_count || trace->facts->truncated)
        return NULL;
    input_close(&trace->input);
    *found = true;
    return open_piece(trace);
}

struct error *trace_report_cut(struct trace_reader *trace, const char *format, ...)
{
    AUTO_FREE char *cut = FORMAT_OWN_ARGUMENTS(format);
    relay_drain(&trace->relay);
    trace->facts->truncated = true;
    if (trace->facts->samples == 0)
        return error_new("%s, and no event comes before it", cut);

    AUTO_FREE char *cause = NULL;
    if (trace->source->path_count > 1)
        must_append(&cause, ": ", "%s", trace->path);
    if (trace->input.damage)
        must_append(&cause, ": ", "%s", trace->input.damage);
    must_append(&cause, ": ", "%s", cut);
    warnings_add(trace->warnings, "%s; reporting the %" PRIu64 " events before it", cause,
                 trace->facts->samples);
    return NULL;
}

struct error *refuse_piece_out_of_order(void)
{
    return error_new("it starts no later than the piece before it; name each piece once, oldest "
                     "first");
}

void trace_warn_of_tally(const struct trace_reader *trace, struct tally tally, const char *what,
                         const char *consequence)
{
    if (tally.count > 0)
        warnings_add(trace->warnings, "%s (%" PRIu64 ", the first at %s %" PRIu64 ")%s", what,
                     tally.count, trace->is_perf_data ? "byte" : "line", tally.first_position,
                     consequence);
}
