/* A gzipped perftools.profiles.Profile with the sample types of a Go heap profile, so that pprof's
 * -inuse_space, -alloc_objects and so on apply. The numbers of the fields are profile.proto's. */
#include "base/text.h"

#include "report/format.h"
#include "report/protobuf.h"
#include "report/stack_text.h"
#include "report/words/opening.h"

#include <zlib.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,

    ENTRY_ID = 1,   /* of a mapping, a location or a function */
    PAIR_FIRST = 1, /* a value's type and unit, or a label's key and text */
    PAIR_SECOND = 2,

    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    MAPPING_MEMORY_LIMIT = 3,
    MAPPING_FILENAME = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,

    LOCATION_MAPPING_ID = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,

    LINE_FUNCTION_ID = 1,
    LINE_NUMBER = 2,

    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILENAME = 4,
};

/* Addresses are the module's own, not a process's, so that profiles of different runs merge. */
#define MODULE_ADDRESS_LIMIT (UINT64_C(1) << 47)

struct profile {
    const struct findings *findings;
    byte_array message;
    struct string_set strings;
    struct string_set mappings, locations, functions; /* each encoded without its id */
};

static uint64_t intern_text(struct profile *profile, const char *text)
{
    AUTO_FREE char *printable = text_printable(text ?: "");
    return string_set_intern(&profile->strings, printable, strlen(printable));
}

/* Returns the entry's id, having added it to the profile if it is new. Frees `entry`. */
static uint64_t intern_entry(struct profile *profile, unsigned field, struct string_set *known,
                             byte_array *entry)
{
    size_t count_before = known->strings.count;
    uint64_t id = string_set_intern(known, entry->items, entry->count) + UINT64_C(1);
    if (known->strings.count > count_before) {
        protobuf_number(entry, ENTRY_ID, id);
        protobuf_nest(&profile->message, field, entry);
    }
    ARRAY_FREE(entry);
    return id;
}

static void add_pair(struct profile *profile, byte_array *message, unsigned field,
                     const char *first, const char *second)
{
    byte_array pair = {0};
    protobuf_number(&pair, PAIR_FIRST, intern_text(profile, first));
    protobuf_number(&pair, PAIR_SECOND, intern_text(profile, second));
    protobuf_nest(message, field, &pair);
}

/* Marked as fully named, or pprof would look for the file and name the addresses again. */
static uint64_t intern_mapping(struct profile *profile, const struct location *location)
{
    const struct module *module =
        symbolizer_module_of(profile->findings->symbolizer, location->frame);
    if (!module || location->is_python)
        return 0;
    struct build_id_text build_id = build_id_format(&module->build_id);
    byte_array mapping = {0};
    protobuf_number(&mapping, MAPPING_MEMORY_LIMIT, MODULE_ADDRESS_LIMIT);
    protobuf_number(&mapping, MAPPING_FILENAME, intern_text(profile, location->module));
    protobuf_number(&mapping, MAPPING_BUILD_ID, intern_text(profile, build_id.text));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
        protobuf_number(&mapping, flag, true);
    return intern_entry(profile, PROFILE_MAPPING, &profile->mappings, &mapping);
}

/* pprof cuts what is in brackets out of a name that equals the system name. */
static void add_line(struct profile *profile, byte_array *entry, const struct location *location)
{
    AUTO_FREE char *name = location_label(location);
    byte_array function = {0};
    protobuf_number(&function, FUNCTION_NAME, intern_text(profile, name));
    if (location->symbol && location->function && strcmp(location->symbol, location->function) != 0)
        protobuf_number(&function, FUNCTION_SYSTEM_NAME, intern_text(profile, location->symbol));
    protobuf_number(&function, FUNCTION_FILENAME, intern_text(profile, location->file));

    byte_array line = {0};
    protobuf_number(&line, LINE_FUNCTION_ID,
                    intern_entry(profile, PROFILE_FUNCTION, &profile->functions, &function));
    protobuf_number(&line, LINE_NUMBER, location->line);
    protobuf_nest(entry, LOCATION_LINE, &line);
}

/* One of pprof's locations is a call together with all that was inlined into it. */
static void add_locations(struct profile *profile, stack_id stack, byte_array *ids)
{
    AUTO_FREE location_array locations = {0};
    symbolize_stack(profile->findings->symbolizer, stack, &locations);
    byte_array entry = {0};
    ARRAY_FOR_EACH(location, &locations) {
        add_line(profile, &entry, location);
        if (location->is_inlined && location != ARRAY_LAST(&locations))
            continue;
        protobuf_number(&entry, LOCATION_MAPPING_ID, intern_mapping(profile, location));
        protobuf_number(&entry, LOCATION_ADDRESS, location->offset);
        protobuf_varint(ids, intern_entry(profile, PROFILE_LOCATION, &profile->locations, &entry));
    }
    if (locations.count == 0) {
        add_line(profile, &entry, &(struct location){.function = NO_STACK_LABEL});
        protobuf_varint(ids, intern_entry(profile, PROFILE_LOCATION, &profile->locations, &entry));
    }
}

/* `row` and `finding` are NULL for a site that holds nothing. */
static void add_sample(struct profile *profile, stack_id stack, const struct site *site,
                       const struct site_row *row, const struct finding *finding)
{
    const uint64_t numbers[] = {site->allocations, site->allocated_bytes, site->held.blocks,
                                site->held.bytes};
    byte_array sample = {0};
    byte_array packed = {0};
    add_locations(profile, stack, &packed);
    protobuf_nest(&sample, SAMPLE_LOCATION_ID, &packed);
    for (size_t i = 0; i < COUNT_OF(numbers); i += profile->findings->resource.has_sizes ? 1 : 2)
        protobuf_varint(&packed, MIN(numbers[i], INT64_MAX));
    protobuf_nest(&sample, SAMPLE_VALUE, &packed);
    if (row) {
        add_pair(profile, &sample, SAMPLE_LABEL, "site", row->id);
        add_pair(profile, &sample, SAMPLE_LABEL, "verdict", verdict_name(row->verdict));
        add_pair(profile, &sample, SAMPLE_LABEL, "finding", finding->id);
    }
    protobuf_nest(&profile->message, PROFILE_SAMPLE, &sample);
}

static void add_samples(struct profile *profile, const struct report_options *options)
{
    const struct findings *findings = profile->findings;
    /* By member, since two findings may each have a part of one site. */
    ARRAY_FOR_EACH(finding, &findings->list) {
        for (size_t i = 0; i < finding->member_count; i++) {
            const struct site_row *row = finding->members[i];
            if (findings->row_of_stack.items[row->stack] < report_rows_wanted(options))
                add_sample(profile, row->stack, row->site, row, finding);
        }
    }
    if (options->top > 0)
        return;
    ARRAY_FOR_EACH(cleared, &findings->cleared_sites) {
        struct site site = {cleared->allocations, .allocated_bytes = cleared->allocated_bytes};
        add_sample(profile, cleared->stack, &site, NULL, NULL);
    }
}

/* pprof names a profile after its first mapping: make that the first module that is no library. */
static void add_program_mapping(struct profile *profile)
{
    const struct symbolizer *names = profile->findings->symbolizer;
    for (frame_id frame = 0; frame < names->stacks->frames.strings.count; frame++) {
        const struct module *module = symbolizer_module_of(names, frame);
        const char *path = module ? module->path : "";
        if (path[0] == '/' && !strstr(path_basename(path), ".so")) {
            intern_mapping(profile, &(struct location){.frame = frame, .module = path});
            return;
        }
    }
}

static void add_types(struct profile *profile)
{
    bool has_sizes = profile->findings->resource.has_sizes;
    byte_array *message = &profile->message;
    add_pair(profile, message, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
    if (has_sizes)
        add_pair(profile, message, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
    add_pair(profile, message, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
    if (has_sizes)
        add_pair(profile, message, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
    protobuf_number(message, PROFILE_DEFAULT_SAMPLE_TYPE,
                    intern_text(profile, has_sizes ? "inuse_space" : "inuse_objects"));
    add_pair(profile, message, PROFILE_PERIOD_TYPE, has_sizes ? "space" : "objects",
             has_sizes ? "bytes" : "count");
    protobuf_number(message, PROFILE_PERIOD, 1);
}

/* pprof prints these above its tables, so that a lossy trace does not pass for a whole one. */
static void add_comments(struct profile *profile)
{
    const struct subject subject = subject_of_findings(profile->findings);
    CLEANUP(opening_deinit) struct opening opening;
    opening_init(&opening, &subject);
    protobuf_number(&profile->message, PROFILE_COMMENT, intern_text(profile, opening.answer));
    ARRAY_FOR_EACH(warning, &profile->findings->warnings.messages) {
        AUTO_FREE char *comment = must_format("warning: %s", *warning);
        protobuf_number(&profile->message, PROFILE_COMMENT, intern_text(profile, comment));
    }
}

static struct error *write_gzipped(FILE *out, const byte_array *bytes)
{
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8
    };
    if (bytes->count > INT32_MAX)
        return error_new("the profile would pass pprof's limit of 2 GiB; use --top");
    z_stream stream = {.next_in = bytes->items, .avail_in = (uInt)bytes->count};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new("cannot start zlib");
    int status;
    do {
        unsigned char piece[16384];
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = deflate(&stream, Z_FINISH);
        fwrite(piece, 1, sizeof piece - stream.avail_out, out);
    } while (status == Z_OK);
    deflateEnd(&stream);
    return status == Z_STREAM_END ? NULL : error_new("zlib: %s", zError(status));
}

static void profile_deinit(struct profile *profile)
{
    ARRAY_FREE(&profile->message);
    string_set_deinit(&profile->strings);
    string_set_deinit(&profile->mappings);
    string_set_deinit(&profile->locations);
    string_set_deinit(&profile->functions);
}

static struct error *write_pprof(FILE *out, const struct findings *findings,
                                 const struct report_options *options)
{
    CLEANUP(profile_deinit) struct profile profile = {.findings = findings};
    intern_text(&profile, ""); /* must be the first */
    add_types(&profile);
    protobuf_number(&profile.message, PROFILE_DURATION_NANOS, MIN(findings->window.to, INT64_MAX));
    add_comments(&profile);
    add_program_mapping(&profile);
    add_samples(&profile, options);
    ARRAY_FOR_EACH(string, &profile.strings.strings)
        protobuf_bytes(&profile.message, PROFILE_STRING_TABLE, string->bytes, string->size);
    return write_gzipped(out, &profile.message);
}

const struct report_format pprof_format = {"pprof", write_pprof, report_rows_wanted,
                                           .is_binary = true};
