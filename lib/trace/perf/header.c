/* The header of perf.data, and the sections that file form keeps around its records. */
#include "trace/perf/metadata.h"
#include "trace/reader.h"

#include <inttypes.h>

struct section {
    uint64_t offset, size;
};

struct file_header {
    char magic[PERF_MAGIC_SIZE];
    uint64_t size, attr_size;
    struct section attrs, data, unused;
    uint64_t features[PERF_FEATURE_LIMIT / 64];
};

_Static_assert(sizeof(struct file_header) == PERF_FILE_HEADER_SIZE, "no padding");

struct file {
    struct byte_input *input;
    struct perf_metadata *metadata;
    struct file_header header;
    byte_array index, content; /* scratch: a table of sections, and one of them */
};

static bool has_magic(const void *start, const char *magic)
{
    return memcmp(start, magic, PERF_MAGIC_SIZE) == 0;
}

bool looks_like_perf_data(const void *start, size_t size)
{
    return size >= PERF_MAGIC_SIZE &&
           (has_magic(start, PERF_MAGIC) || has_magic(start, PERF_MAGIC_SWAPPED) ||
            has_magic(start, PERF_MAGIC_VERSION_1));
}

static bool read_section(struct file *file, struct section section, byte_array *bytes,
                         struct cursor *content)
{
    if (section.size > PERF_MAX_SECTION_SIZE ||
        !input_read_at(file->input, section.offset, section.size, bytes))
        return false;
    *content = cursor_over(bytes->items, bytes->count);
    return true;
}

static struct error *read_events(struct file *file)
{
    const struct file_header *header = &file->header;
    struct cursor table;
    if (header->attr_size <= sizeof(struct section) ||
        !read_section(file, header->attrs, &file->index, &table))
        return error_new("its table of events at byte %" PRIu64 " is damaged or cut short",
                         header->attrs.offset);

    while (cursor_left(&table) >= header->attr_size) {
        struct cursor attr = cursor_slice(&table, header->attr_size - sizeof(struct section));
        struct section section;
        cursor_read(&table, &section, sizeof section);
        struct cursor ids;
        if (!read_section(file, section, &file->content, &ids))
            return error_new("its event ids at byte %" PRIu64 " are damaged or cut short",
                             section.offset);
        TRY(perf_metadata_add_event(file->metadata, attr, ids));
    }
    return NULL;
}

static struct error *read_feature(struct file *file, unsigned feature, struct section section)
{
    struct cursor content;
    if (!read_section(file, section, &file->content, &content))
        return error_new("it is unreadable, or larger than 64 MiB");
    return perf_metadata_add_feature(file->metadata, feature, content);
}

static struct error *read_features(struct file *file, struct perf_layout *layout)
{
    struct section entry = {layout->data_end, sizeof(struct section)};
    for (unsigned feature = 0; feature < PERF_FEATURE_LIMIT; feature++) {
        if (!(file->header.features[feature / 64] >> feature % 64 & 1))
            continue;
        struct cursor content;
        struct section section = {0};
        bool listed = read_section(file, entry, &file->index, &content);
        entry.offset += sizeof section;
        if (listed)
            cursor_read(&content, &section, sizeof section);
        if (!listed || !input_holds(file->input, section.offset, section.size))
            layout->is_cut = true;
        else if (perf_metadata_uses_feature(feature))
            TRY(error_wrap(read_feature(file, feature, section), "section at byte %" PRIu64,
                           section.offset));
    }
    return NULL;
}

static bool needs_formats(const struct perf_metadata *metadata)
{
    ARRAY_FOR_EACH(event, &metadata->events)
        if (event->attr.type == PERF_TYPE_TRACEPOINT)
            return !metadata->formats;
    return false;
}

static struct error *read_file_form(struct file *file, struct perf_layout *layout)
{
    struct file_header *header = &file->header;
    TRY(input_make_seekable(file->input));
    if (input_fill(file->input, sizeof *header) < sizeof *header)
        return error_new("it is cut short within its header");
    memcpy(header, file->input->at, sizeof *header);
    if (header->data.size == 0)
        return error_new(
            "perf record was killed or is still running, so the event names were never written; "
            "end it with Ctrl-C, or record with `-o - > FILE`, a form that survives");

    layout->data_end = MIN(saturating_add(header->data.offset, header->data.size), INT64_MAX);
    TRY(read_events(file));
    TRY(read_features(file, layout));
    if (layout->is_cut && needs_formats(file->metadata))
        return error_new(
            "it is cut short, and the event names that perf keeps after byte %" PRIu64
            " are gone; copy it again, or record with `-o - > FILE`, a form that survives a cut",
            layout->data_end);
    if (!input_skip(file->input, header->data.offset))
        return error_new("it ends before its records, which should start at byte %" PRIu64,
                         header->data.offset);
    return NULL;
}

struct error *perf_read_header(struct byte_input *input, struct perf_metadata *metadata,
                               struct perf_layout *layout)
{
    size_t available = input_fill(input, PERF_PIPE_HEADER_SIZE);
    if (has_magic(input->at, PERF_MAGIC_SWAPPED))
        return error_new(
            "it was recorded on a big-endian machine; analyze the output of `perf script` instead");
    if (has_magic(input->at, PERF_MAGIC_VERSION_1))
        return error_new("it is in the PERFFILE format of perf before 3.4; analyze the output of "
                         "`perf script` instead");
    if (available < PERF_PIPE_HEADER_SIZE)
        return error_new("it is cut short within its header");

    uint64_t size;
    memcpy(&size, input->at + PERF_MAGIC_SIZE, sizeof size);
    *layout = (struct perf_layout){.data_end = UINT64_MAX};
    if (size == PERF_PIPE_HEADER_SIZE) {
        input->at += size;
        return NULL;
    }
    if (size < PERF_FILE_HEADER_SIZE)
        return error_new("its header gives the impossible size %" PRIu64 " at byte 8", size);

    struct file file = {.input = input, .metadata = metadata};
    struct error *error = read_file_form(&file, layout);
    ARRAY_FREE(&file.index);
    ARRAY_FREE(&file.content);
    return error;
}
