#include "trace/perf/directory.h"

#include "base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>

enum {
    MAX_FILES = 2048,
    RECORDS_AT_A_TIME = 256
};

struct ring_file {
    struct byte_input input;
    struct perf_stream stream;
    /* A ring is only nearly sorted, so what is still to come is trusted to be newer than the
     * batch before the latest. */
    nanoseconds latest, settled;
};

typedef ARRAY(struct ring_file) ring_file_array;

static size_t count_ring_files(const char *data_path)
{
    AUTO_FREE char *copy = must_strdup(data_path);
    DIR *folder = opendir(dirname(copy));
    if (!folder)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH) == 0;
    closedir(folder);
    return count;
}

static struct error *open_ring_files(struct trace_reader *trace, ring_file_array *files)
{
    size_t count =
        strcmp(path_basename(trace->path), "data") == 0 ? count_ring_files(trace->path) : 0;
    if (count == 0)
        return error_new("it comes from `perf record --threads`, but the files data.0, data.1, ... "
                         "that hold its events are not with it; name the whole directory");
    if (count > MAX_FILES)
        return error_new("it has more than %d files of events", MAX_FILES);
    files->items = must_alloc(count, sizeof *files->items);
    for (; files->count < count; files->count++) {
        struct ring_file *file = &files->items[files->count];
        AUTO_FREE char *path = must_format("%s.%zu", trace->path, files->count);
        TRY(error_wrap(input_open_member(&file->input, path, &trace->progress), "%s", path));
        file->stream = (struct perf_stream){&file->input, .data_end = file->input.file_size};
    }
    return NULL;
}

static struct ring_file *furthest_behind(const ring_file_array *files)
{
    struct ring_file *found = NULL;
    ARRAY_FOR_EACH(file, files) {
        bool has_say = !file->stream.has_ended || file->stream.damage;
        if (has_say && (!found || file->settled < found->settled))
            found = file;
    }
    return found;
}

static struct error *read_batch(struct perf_decoder *decoder, struct ring_file *file)
{
    nanoseconds before = decoder->sorter.last_added;
    TRY(perf_decode(decoder, &file->stream, RECORDS_AT_A_TIME));
    file->settled = file->latest;
    if (decoder->sorter.last_added != before)
        file->latest = decoder->sorter.last_added;
    if (file->stream.has_ended)
        file->settled = file->latest;
    return input_take_error(&file->input);
}

static struct error *merge(struct perf_decoder *decoder, const ring_file_array *files)
{
    for (struct ring_file *file; (file = furthest_behind(files));) {
        sorter_release_up_to(&decoder->sorter, file->settled);
        if (file->stream.damage) {
            /* The other CPUs' later events would lack the frees that this one made. */
            sorter_discard(&decoder->sorter);
            return trace_report_cut(decoder->trace, "the record at byte %" PRIu64 " of data.%td %s",
                                    file->stream.offset, file - files->items, file->stream.damage);
        }
        TRY(error_wrap(read_batch(decoder, file), "data.%td", file - files->items));
    }
    return NULL;
}

struct error *perf_decode_directory(struct perf_decoder *decoder)
{
    ring_file_array files = {0};
    struct error *error = open_ring_files(decoder->trace, &files) ?: merge(decoder, &files);
    ARRAY_FOR_EACH(file, &files) {
        perf_stream_deinit(&file->stream);
        input_close(&file->input);
    }
    free(files.items);
    return error;
}
