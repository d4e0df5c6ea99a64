#include "trace/perf/header.h"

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

/* NULL if the file does not hold the section, or it is too large. */
static void *load_section(const struct byte_input *input, struct section section)
{
    if (section.size > PERF_MAX_SECTION_SIZE || !input_holds(input, section.offset, section.size))
        return NULL;
    void *bytes = must_alloc(section.size + 1, 1);
    if (input_copy_at(input, section.offset, bytes, section.size) == section.size)
        return bytes;
    free(bytes);
    return NULL;
}

static struct error *read_events(const struct byte_input *input, const struct file_header *header,
                                 struct perf_metadata *metadata)
{
    AUTO_FREE void *attrs = load_section(input, header->attrs);
    if (!attrs || header->attr_size <= sizeof(struct section))
        return error_new("its table of events at byte %" PRIu64 " is damaged or cut short",
                         header->attrs.offset);

    struct cursor table = cursor_over(attrs, header->attrs.size);
    while (cursor_left(&table) >= header->attr_size) {
        struct cursor attr = cursor_slice(&table, header->attr_size - sizeof(struct section));
        struct section section;
        cursor_read(&table, &section, sizeof section);
        AUTO_FREE void *ids = load_section(input, section);
        if (!ids)
            return error_new("its event ids at byte %" PRIu64 " are damaged or cut short",
                             section.offset);
        TRY(perf_metadata_add_event(metadata, attr, cursor_over(ids, section.size)));
    }
    return NULL;
}

static struct error *read_features(const struct byte_input *input, const struct file_header *header,
                                   struct perf_metadata *metadata, struct perf_layout *layout)
{
    uint64_t entry = layout->data_end;
    for (unsigned feature = 0; feature < PERF_FEATURE_LIMIT; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        struct section section;
        if (input_copy_at(input, entry, &section, sizeof section) < sizeof section ||
            !input_holds(input, section.offset, section.size)) {
            layout->is_cut = true;
        } else if (perf_metadata_uses_feature(feature)) {
            AUTO_FREE void *content = load_section(input, section);
            struct error *error =
                content ? perf_metadata_add_feature(metadata, feature,
                                                    cursor_over(content, section.size))
                        : error_new("it is unreadable, or larger than 64 MiB");
            TRY(error_wrap(error, "section at byte %" PRIu64, section.offset));
        }
        entry += sizeof section;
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

static struct error *read_file_form(struct byte_input *input, struct perf_metadata *metadata,
                                    struct perf_layout *layout)
{
    struct file_header header;
    TRY(input_make_seekable(input));
    if (input_fill(input, sizeof header) < sizeof header)
        return error_new("it is cut short within its header");
    memcpy(&header, input->at, sizeof header);
    if (header.data.size == 0)
        return error_new(
            "perf record was killed or is still running, so the event names were never written; "
            "end it with Ctrl-C, or record with `-o - > FILE`, a form that survives");

    layout->data_end = MIN(saturating_add(header.data.offset, header.data.size), INT64_MAX);
    TRY(read_events(input, &header, metadata));
    TRY(read_features(input, &header, metadata, layout));
    if (layout->is_cut && needs_formats(metadata))
        return error_new(
            "it is cut short, and the event names that perf keeps after byte %" PRIu64
            " are gone; copy it again, or record with `-o - > FILE`, a form that survives a cut",
            layout->data_end);
    if (!input_skip(input, header.data.offset))
        return error_new("it ends before its records, which should start at byte %" PRIu64,
                         header.data.offset);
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

    return read_file_form(input, metadata, layout);
}
