/* What perf.data says about its events and files: attributes, ids, names, tracepoint formats and
 * build ids. File form keeps these in sections, pipe form in records; both arrive here. */
#pragma once

#include "base/intern.h"
#include "trace/consumer.h"
#include "trace/perf/sample.h"

struct raw_field {
    uint32_t offset;
    uint8_t size; /* 1, 2, 4 or 8 */
    bool is_signed;
};

struct perf_event {
    struct perf_event_attr attr;
    char *name; /* as perf named it, or NULL */
    uint64_t lost;

    /* Filled when the event is first shown to the consumer. */
    bool is_selected;
    struct perf_plain_layout plain;
    struct selection selection;
    struct raw_field fields[RECORD_MAX_VALUES];
};

struct known_id {
    uint64_t id;
    struct perf_event *event; /* NULL in an empty entry */
};

struct perf_metadata {
    ARRAY(struct perf_event) events;
    struct number_set ids;
    ARRAY(uint16_t) event_of_id;
    struct known_id recent_ids[256]; /* by their low bits, since the kernel counts ids up */
    size_t ids_listed;               /* repeats included */
    struct tep_handle *formats;
    struct string_set files;
    ARRAY(struct build_id) build_id_of_file;
    bool is_directory;                           /* the samples are in other files */
    const struct arch *arch;                     /* NULL unless a known one was named */
    char foreign_processor[PROCESSOR_NAME_SIZE]; /* as in struct trace_facts */
};

void perf_metadata_deinit(struct perf_metadata *metadata);

/* `attr` may be of any size; `ids` is an array of 64-bit words. */
struct error *perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attr,
                                      struct cursor ids) MUST_CHECK;
bool perf_metadata_uses_feature(uint64_t feature);
struct error *perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
                                        struct cursor content) MUST_CHECK;
/* Ignores a record that holds no metadata. */
struct error *perf_metadata_add_record(struct perf_metadata *metadata,
                                       struct perf_event_header header, struct cursor body)
    MUST_CHECK;
void perf_metadata_copy_build_ids(struct perf_metadata *metadata, const struct perf_metadata *from);

/* NULL if no event has that id. */
struct perf_event *perf_metadata_look_up_event(const struct perf_metadata *metadata, uint64_t id);

/* The same, but cheap enough for every sample. */
static inline struct perf_event *perf_metadata_find_event(struct perf_metadata *metadata,
                                                          uint64_t id)
{
    struct known_id *known = &metadata->recent_ids[id % COUNT_OF(metadata->recent_ids)];
    if (UNLIKELY(known->id != id || !known->event))
        *known = (struct known_id){id, perf_metadata_look_up_event(metadata, id)};
    return known->event;
}

/* Of the recording machine; the smallest, if the trace does not say. */
uint32_t perf_metadata_page_size(const struct perf_metadata *metadata);

/* Its size is 0 if none was recorded. */
struct build_id perf_metadata_find_build_id(const struct perf_metadata *metadata, const char *path);

/* Fills in the event's name and fields; `places` says where each field lies in the raw data. */
struct error *perf_metadata_describe(const struct perf_metadata *metadata,
                                     const struct perf_event *event, struct event_type *type,
                                     struct raw_field places[TRACE_MAX_FIELDS]) MUST_CHECK;
