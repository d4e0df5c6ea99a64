#include "trace/perf/metadata.h"

#include "arch/arch.h"
#include "base/text.h"
#include "trace/perf/tracing_data.h"

#include <event-parse.h>
#include <inttypes.h>
#include <stdio.h>

/* There is one id for each event, thread and CPU. */
enum {
    MAX_IDS = 8 << 20
};

void perf_metadata_deinit(struct perf_metadata *metadata)
{
    ARRAY_FREE_EACH(event, &metadata->events, free(event->name));
    number_set_deinit(&metadata->ids);
    ARRAY_FREE(&metadata->event_of_id);
    if (metadata->formats)
        tep_free(metadata->formats);
    string_set_deinit(&metadata->files);
    ARRAY_FREE(&metadata->build_id_of_file);
}

struct error *perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attr,
                                      struct cursor ids)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return error_new("an event's attributes take only %zu bytes", cursor_left(&attr));
    if (metadata->events.count == TRACE_MAX_EVENT_TYPES)
        return error_new("it declares more than %d events", TRACE_MAX_EVENT_TYPES);
    metadata->ids_listed += cursor_left(&ids) / sizeof(uint64_t);
    if (metadata->ids_listed > MAX_IDS)
        return error_new("it declares more than %d event ids", MAX_IDS);

    memset(metadata->recent_ids, 0, sizeof metadata->recent_ids); /* the events may move */
    uint16_t index = (uint16_t)metadata->events.count;
    struct perf_event *event = ARRAY_AT_GROWING(&metadata->events, index);
    cursor_read(&attr, &event->attr, MIN(cursor_left(&attr), sizeof event->attr));
    while (cursor_left(&ids) >= sizeof(uint64_t))
        *ARRAY_AT_GROWING(&metadata->event_of_id,
                          number_set_intern(&metadata->ids, cursor_u64(&ids))) = index;
    return NULL;
}

struct perf_event *perf_metadata_look_up_event(const struct perf_metadata *metadata, uint64_t id)
{
    uint32_t index = number_set_find(&metadata->ids, id);
    return index == NO_ID ? NULL : &metadata->events.items[metadata->event_of_id.items[index]];
}

static void set_name(struct perf_event *event, struct cursor name)
{
    const char *text = cursor_string(&name);
    if (event && !event->name && *text)
        event->name = must_strdup(text);
}

static void add_descriptions(struct perf_metadata *metadata, struct cursor content)
{
    uint32_t count = cursor_u32(&content);
    uint32_t attr_size = cursor_u32(&content);
    for (uint32_t i = 0; i < count && i < metadata->events.count; i++) {
        cursor_skip(&content, attr_size);
        uint32_t id_count = cursor_u32(&content);
        set_name(&metadata->events.items[i], cursor_slice(&content, cursor_u32(&content)));
        cursor_take(&content, id_count, sizeof(uint64_t));
    }
}

static void add_build_id(struct perf_metadata *metadata, uint16_t misc, struct cursor body)
{
    cursor_skip(&body, sizeof(int32_t));
    const uint8_t *bytes = cursor_take(&body, BUILD_ID_MAX + 4, 1);
    const char *path = cursor_string(&body);
    if (!bytes || body.overrun)
        return;
    size_t size = misc & PERF_MISC_BUILD_ID_SIZE ? bytes[BUILD_ID_MAX] : BUILD_ID_MAX;
    uint32_t file = string_set_intern(&metadata->files, path, strlen(path));
    *ARRAY_AT_GROWING(&metadata->build_id_of_file, file) = build_id_from(bytes, size);
}

static void add_build_ids(struct perf_metadata *metadata, struct cursor content)
{
    while (cursor_left(&content) > 0) {
        struct perf_event_header header;
        cursor_read(&content, &header, sizeof header);
        add_build_id(metadata, header.misc, cursor_slice(&content, header.size - sizeof header));
    }
}

void perf_metadata_copy_build_ids(struct perf_metadata *metadata, const struct perf_metadata *from)
{
    for (size_t i = 0; i < from->files.strings.count; i++) {
        const struct interned_string *path = &from->files.strings.items[i];
        uint32_t file = string_set_intern(&metadata->files, path->bytes, path->size);
        *ARRAY_AT_GROWING(&metadata->build_id_of_file, file) = from->build_id_of_file.items[i];
    }
}

struct build_id perf_metadata_find_build_id(const struct perf_metadata *metadata, const char *path)
{
    uint32_t file = string_set_find(&metadata->files, path, strlen(path));
    return file == NO_ID ? (struct build_id){0} : metadata->build_id_of_file.items[file];
}

uint32_t perf_metadata_page_size(const struct perf_metadata *metadata)
{
    return (uint32_t)MAX(tep_get_page_size(metadata->formats), ARCH_SMALLEST_PAGE);
}

static void add_processor(struct perf_metadata *metadata, struct cursor content)
{
    cursor_u32(&content); /* the length */
    const char *name = cursor_string(&content);
    metadata->arch = arch_of_uname(name);
    if (!metadata->arch)
        snprintf(metadata->foreign_processor, sizeof metadata->foreign_processor, "%s", name);
}

bool perf_metadata_uses_feature(uint64_t feature)
{
    return feature == PERF_FEATURE_TRACING_DATA || feature == PERF_FEATURE_BUILD_ID ||
           feature == PERF_FEATURE_ARCH || feature == PERF_FEATURE_EVENT_DESC ||
           feature == PERF_FEATURE_DIR_FORMAT;
}

struct error *perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
                                        struct cursor content)
{
    if (feature == PERF_FEATURE_TRACING_DATA) {
        if (!metadata->formats)
            metadata->formats = must_exist(tep_alloc());
        return tracing_data_parse(content, metadata->formats);
    }
    if (feature == PERF_FEATURE_BUILD_ID)
        add_build_ids(metadata, content);
    else if (feature == PERF_FEATURE_ARCH)
        add_processor(metadata, content);
    else if (feature == PERF_FEATURE_EVENT_DESC)
        add_descriptions(metadata, content);
    else if (feature == PERF_FEATURE_DIR_FORMAT)
        metadata->is_directory = cursor_u64(&content) > 0; /* 0: --kcore, all in one file */
    return NULL;
}

struct error *perf_metadata_add_record(struct perf_metadata *metadata,
                                       struct perf_event_header header, struct cursor body)
{
    if (header.type == PERF_TYPE_HEADER_ATTR) {
        struct cursor start = body; /* the attributes' type, then their size */
        struct cursor attr = cursor_slice(&body, cursor_u64(&start) >> 32);
        return perf_metadata_add_event(metadata, attr, body);
    }
    if (header.type == PERF_TYPE_TRACING_DATA || header.type == PERF_TYPE_FEATURE) {
        uint64_t feature =
            header.type == PERF_TYPE_FEATURE ? cursor_u64(&body) : PERF_FEATURE_TRACING_DATA;
        return perf_metadata_add_feature(metadata, feature, body);
    }
    if (header.type == PERF_TYPE_BUILD_ID)
        add_build_id(metadata, header.misc, body);
    if (header.type == PERF_TYPE_EVENT_UPDATE && cursor_u64(&body) == PERF_UPDATE_NAME) {
        struct perf_event *event = perf_metadata_find_event(metadata, cursor_u64(&body));
        set_name(event, body);
    }
    return NULL;
}

static bool is_number(const struct tep_format_field *field)
{
    bool is_scalar =
        !(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_STRING | TEP_FIELD_IS_DYNAMIC));
    return is_scalar && field->name && field->offset >= 0 &&
           (field->size == 1 || field->size == 2 || field->size == 4 || field->size == 8);
}

static void describe_tracepoint(const struct tep_event *format, struct event_type *type,
                                struct raw_field *places)
{
    type->group = must_strdup(format->system);
    type->name = must_strdup(format->name);
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next) {
        if (!is_number(field))
            continue;
        type->is_return |= strcmp(field->name, "__probe_ret_ip") == 0;
        if (starts_with(field->name, "__probe_") || type->fields.count == TRACE_MAX_FIELDS)
            continue;
        places[type->fields.count] = (struct raw_field){
            (uint32_t)field->offset, (uint8_t)field->size, field->flags & TEP_FIELD_IS_SIGNED};
        ARRAY_PUSH(&type->fields, must_strdup(field->name));
    }
}

static char *name_counter(const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event->name)
        return must_strdup(event->name);
    if (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES)
        return must_strdup("cycles");
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK)
        return must_strdup("cpu-clock");
    return must_format("event of type %u, config 0x%" PRIx64, attr->type, (uint64_t)attr->config);
}

struct error *perf_metadata_describe(const struct perf_metadata *metadata,
                                     const struct perf_event *event, struct event_type *type,
                                     struct raw_field places[TRACE_MAX_FIELDS])
{
    const struct perf_event_attr *attr = &event->attr;
    type->is_sampled = attr->freq || attr->sample_period > 1;
    if (attr->type != PERF_TYPE_TRACEPOINT) {
        type->group = must_strdup("");
        type->name = name_counter(event);
        return NULL;
    }

    const struct tep_event *format =
        metadata->formats ? tep_find_event(metadata->formats, (int)attr->config) : NULL;
    if (!format)
        return error_new("it lacks the name and format of tracepoint %" PRIu64
                         ", so its samples cannot be read",
                         (uint64_t)attr->config);
    describe_tracepoint(format, type, places);
    return NULL;
}
