/* Reads a saved JSON report, one site at a time: as a tree it would take ten times its size. */
#include "findings/diff/digest.h"

#include "base/io/file.h"
#include "base/io/json_stream.h"
#include "base/text.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SITES_KEY "leaks_by_backtrace"
#define FINDINGS_KEY "findings"

struct membership {
    uint32_t finding, site_id; /* the latter is in `site_ids` */
};

struct report_reader {
    struct json_stream stream;
    struct digest *digest;
    json_t *report; /* its members other than the tables */
    bool has_sites;
    uint64_t blocks;

    /* The two tables may come in either order, so they are joined at the end. */
    struct string_set site_ids;
    ARRAY(struct membership) memberships;

    json_t *row; /* the current row's members other than its frames */
    bool has_frames;
    location_array locations;

    /* A frame is in a great many backtraces, and its text is parsed only once. */
    struct string_set frame_texts;
    location_array frames;
};

static struct error *add_frame(struct report_reader *reader, struct span text, size_t index)
{
    json_auto_t *frame = NULL;
    TRY(json_stream_parse(&reader->stream, text, &frame));
    if (!json_is_object(frame))
        return error_new("frame %zu is not an object", index);
    struct location location = {
        .function = text_at(frame, "function"),
        .file = text_at(frame, "file"),
        .module = text_at(frame, "module"),
        .offset = strtoull(text_at(frame, "offset") ?: "0", NULL, 16),
        .line = (uint32_t)count_at(frame, "line"),
        .is_inlined = json_is_true(json_object_get(frame, "inlined")),
    };
    ARRAY_PUSH(&reader->frames, digest_keep_location(reader->digest, location));
    return NULL;
}

static struct error *read_frame(void *context, size_t index)
{
    struct report_reader *reader = context;
    struct span text = json_stream_text(&reader->stream);
    uint32_t id = string_set_intern(&reader->frame_texts, text.at, span_length(text));
    if (id == reader->frames.count)
        TRY(add_frame(reader, text, index));
    ARRAY_APPEND(&reader->locations, &reader->frames.items[id], 1);
    return NULL;
}

static struct error *read_member_of_row(void *context, const char *key)
{
    struct report_reader *reader = context;
    if (strcmp(key, "frames") != 0 || json_stream_peek(&reader->stream) != '[')
        return json_stream_store(&reader->stream, reader->row, key);
    reader->has_frames = true;
    reader->locations.count = 0;
    return json_stream_items(&reader->stream, read_frame, reader);
}

static struct error *take_figures(const json_t *row, struct digest_site *site)
{
    *site = (struct digest_site){
        .held = {count_at(row, "bytes"), count_at(row, "blocks")},
        .samples = count_at(row, "samples"),
        .smallest = count_at(row, "smallest"),
        .largest = count_at(row, "largest"),
        .leak = NO_ID,
        .rest = NO_ID,
        .bytes_per_second = real_at(row, "bytes_per_second"),
        .bytes_per_cycle = real_at(row, "bytes_per_cycle"),
    };
    const char *id = text_at(row, "id") ?: "";
    if (!*id || strlen(id) >= SITE_ID_SIZE || id[strspn(id, "0123456789abcdef")])
        return error_new("it has no valid `id`");
    memcpy(site->id, id, strlen(id));

    const char *verdict = text_at(row, "verdict") ?: "";
    while (site->verdict < VERDICT_COUNT && strcmp(verdict_name(site->verdict), verdict) != 0)
        site->verdict++;
    if (site->verdict == VERDICT_COUNT)
        return error_new("it has no valid `verdict`");
    if (site->verdict == VERDICT_LEAK && !(site->bytes_per_second >= 0))
        return error_new("it is a leak without `bytes_per_second`");
    return NULL;
}

/* The keys that a site and a finding have in common. */
static struct error *read_row(struct report_reader *reader, struct digest_site *site)
{
    json_object_clear(reader->row);
    reader->has_frames = false;
    TRY(json_stream_members(&reader->stream, read_member_of_row, reader));
    TRY(take_figures(reader->row, site));
    if (!reader->has_frames)
        return error_new("it has no `frames`");
    ARRAY_APPEND(&site->locations, reader->locations.items, reader->locations.count);
    site->owner = backtrace_owner(&site->locations);
    return NULL;
}

static struct error *read_finding(void *context, size_t index)
{
    struct report_reader *reader = context;
    struct digest_site whole = {0};
    TRY(error_wrap(read_row(reader, &whole), FINDINGS_KEY "[%zu]", index));
    const char *name = digest_keep(reader->digest, text_at(reader->row, "name"));
    for (size_t i = whole.locations.count; name && i-- > 0;)
        if (whole.locations.items[i].function == name) /* a digest keeps each string once */
            whole.owner = i;

    const json_t *sites = json_object_get(reader->row, "sites");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const char *id = json_string_value(json_array_get(sites, i)) ?: "";
        ARRAY_PUSH(&reader->memberships,
                   (struct membership){(uint32_t)reader->digest->findings.count,
                                       string_set_intern(&reader->site_ids, id, strlen(id))});
    }
    ARRAY_PUSH(&reader->digest->findings,
               (struct digest_finding){whole, .sites = json_array_size(sites)});
    return NULL;
}

static struct error *read_site(void *context, size_t index)
{
    struct report_reader *reader = context;
    struct digest_site site = {0};
    TRY(error_wrap(read_row(reader, &site), SITES_KEY "[%zu]", index));
    ARRAY_PUSH(&reader->digest->sites, site);
    reader->blocks += site.held.blocks;
    return NULL;
}

/* In a report from before there were findings, each site stands for itself. */
static void join_tables(struct report_reader *reader)
{
    struct digest *digest = reader->digest;
    AUTO_FREE ARRAY(uint32_t) site_of_id = {0}; /* one more than its index, or 0 */
    for (uint32_t i = 0; i < digest->sites.count; i++) {
        const char *id = digest->sites.items[i].id;
        *ARRAY_AT_GROWING(&site_of_id, string_set_intern(&reader->site_ids, id, strlen(id))) =
            i + 1;
    }
    ARRAY_FOR_EACH(member, &reader->memberships)
        if (member->site_id < site_of_id.count && site_of_id.items[member->site_id] > 0)
            digest_join(digest, member->finding, site_of_id.items[member->site_id] - 1);
    for (uint32_t i = 0; i < digest->sites.count; i++) {
        const struct digest_site *site = &digest->sites.items[i];
        if (site->leak != NO_ID || site->rest != NO_ID)
            continue;
        ARRAY_PUSH(&digest->findings, (struct digest_finding){*site, 1, .is_bare = true});
        digest_join(digest, (uint32_t)digest->findings.count - 1, i);
    }
}

static struct error *pass_over_row(void *context, size_t index)
{
    (void)index;
    struct report_reader *reader = context;
    return json_stream_store(&reader->stream, reader->row, "");
}

static struct error *read_member_of_report(void *context, const char *key)
{
    struct report_reader *reader = context;
    static const char *const kept[] = {"warnings", "processes", "groups",
                                       "holders",  "losses",    NULL};
    bool is_table = json_stream_peek(&reader->stream) == '[' && !matches_any(key, kept);
    bool is_sites = is_table && strcmp(key, SITES_KEY) == 0;
    reader->has_sites |= is_sites;
    if (is_table && strcmp(key, FINDINGS_KEY) == 0)
        return json_stream_items(&reader->stream, read_finding, reader);
    if (is_table)
        return json_stream_items(&reader->stream, is_sites ? read_site : pass_over_row, reader);
    TRY(json_stream_store(&reader->stream, reader->report, key));
    return count_at(reader->report, "schema") > 1
               ? error_new("it is a report of a later schema than 1; use a newer perf-leak")
               : NULL;
}

static struct error *read_report(struct report_reader *reader)
{
    struct digest *digest = reader->digest;
    const json_t *report = reader->report;
    TRY(json_stream_document(&reader->stream, read_member_of_report, reader));
    json_t *scan = json_object_get(report, "scan") ?: reader->report;
    if (count_at(scan, "schema") > 0 && !reader->has_sites &&
        json_is_array(json_object_get(scan, "holders"))) {
        digest->scan = json_incref(scan);
        return NULL;
    }
    if (count_at(report, "schema") == 0 || !reader->has_sites || !text_at(report, "resource"))
        return error_new(
            "it is JSON, but not a report of `perf-leak analyze --format json`, or of `scan`");
    join_tables(reader);
    digest->resource.name = digest_keep(digest, text_at(report, "resource"));
    digest->resource.has_sizes = strcmp(text_at(report, "unit") ?: "bytes", "bytes") == 0;

    if (reader->blocks < count_at(json_object_get(report, "totals"), "unfreed_blocks"))
        warnings_add(&digest->warnings, "it was cut by --top, so a site that it leaves out "
                                        "will look new or gone");
    const json_t *trace = json_object_get(report, "trace");
    if (count_at(trace, "sample_bytes") > 0 || json_is_object(json_object_get(trace, "sizes")))
        digest_warn_of_sampling(digest);
    const json_t *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            warnings_add(&digest->warnings, "%s", json_string_value(json_array_get(warnings, i)));
    return NULL;
}

struct error *digest_read_json(struct digest *digest, int descriptor)
{
    struct report_reader reader = {.stream = {.descriptor = descriptor},
                                   .digest = digest,
                                   .report = json_object(),
                                   .row = json_object()};
    struct error *error = read_report(&reader);
    json_stream_deinit(&reader.stream);
    json_decref(reader.report);
    json_decref(reader.row);
    ARRAY_FREE(&reader.locations);
    string_set_deinit(&reader.frame_texts);
    ARRAY_FREE(&reader.frames);
    string_set_deinit(&reader.site_ids);
    ARRAY_FREE(&reader.memberships);
    return error;
}

static ssize_t peek(int descriptor, char *bytes, size_t size)
{
    off_t at = lseek(descriptor, 0, SEEK_CUR);
    if (at >= 0)
        return pread(descriptor, bytes, size, at);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    AUTO_CLOSE int copy = ends[0];
    AUTO_CLOSE int into_copy = ends[1];
    return tee(descriptor, into_copy, size, 0) > 0 ? read(copy, bytes, size) : -1;
}

bool digest_is_json(int descriptor)
{
    static const char blanks[] = " \t\r\n";
    char start[256] = {0};
    if (peek(descriptor, start, sizeof start - 1) <= 0)
        return false;
    const char *at = start + (starts_with(start, BYTE_ORDER_MARK) ? 3 : 0);
    at += strspn(at, blanks);
    if (*at++ != '{')
        return false;
    /* In `perf script` text, it would be a thread's name. */
    at += strspn(at, blanks);
    return *at == '"' || *at == '}' || *at == '\0';
}
