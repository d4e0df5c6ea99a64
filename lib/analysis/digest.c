#include "analysis/digest.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A report holds names in their printable form, so a trace's must take that form to match. */
static const char *keep(struct digest *digest, const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *printable = text_printable(text);
    return string_set_keep(&digest->strings, printable, strlen(printable));
}

static void add_location(struct digest *digest, struct digest_site *site, struct location location)
{
    location.function = keep(digest, location.function);
    location.file = keep(digest, location.file);
    location.module = keep(digest, location.module);
    location.symbol = NULL;
    location.line = location.file ? location.line : 0;
    location.frame = (uint32_t)location.offset; /* tells the rounds of a recursion apart */
    location.role = (uint8_t)code_role_of(location.function, location.file, location.module);
    ARRAY_PUSH(&site->locations, location);
}

void digest_of_findings(struct digest *digest, const struct findings *findings)
{
    digest->resource = keep(digest, findings->resource->name);
    digest->has_sizes = findings->resource->has_sizes;
    location_array locations = {0};
    ARRAY_FOR_EACH(row, &findings->sites) {
        struct digest_site site = {
            .verdict = row->verdict,
            .held = row->site->held,
            .size = row->smallest == row->largest ? row->smallest : 0,
            .bytes_per_second = row->bytes_per_second,
            .bytes_per_cycle = row->bytes_per_cycle,
        };
        memcpy(site.id, row->id, sizeof site.id);
        locations.count = 0;
        symbolize_stack(findings->symbolizer, row->stack, &locations);
        ARRAY_FOR_EACH(location, &locations)
            add_location(digest, &site, *location);
        site.owner = backtrace_owner(&site.locations);
        ARRAY_PUSH(&digest->sites, site);
    }
    ARRAY_FREE(&locations);
    modules_report_problems(&findings->replay->modules, &findings->replay->warnings);
    ARRAY_FOR_EACH(message, &findings->replay->warnings.messages)
        warnings_add(&digest->warnings, "%s", *message);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static uint64_t count_at(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return (uint64_t)MAX(count, 0);
}

static double real_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static struct error *read_frames(struct digest *digest, const json_t *frames,
                                 struct digest_site *site)
{
    if (!json_is_array(frames))
        return error_new("it has no `frames`");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        if (!json_is_object(frame))
            return error_new("frame %zu is not an object", i);
        add_location(digest, site,
                     (struct location){
                         .function = text_at(frame, "function"),
                         .file = text_at(frame, "file"),
                         .module = text_at(frame, "module"),
                         .offset = strtoull(text_at(frame, "offset") ?: "0", NULL, 16),
                         .line = (uint32_t)count_at(frame, "line"),
                         .is_inlined = json_is_true(json_object_get(frame, "inlined")),
                     });
    }
    site->owner = backtrace_owner(&site->locations);
    return NULL;
}

static struct error *read_site(struct digest *digest, const json_t *row)
{
    struct digest_site *site =
        ARRAY_PUSH(&digest->sites, (struct digest_site){
                                       .held = {count_at(row, "bytes"), count_at(row, "blocks")},
                                       .bytes_per_second = real_at(row, "bytes_per_second"),
                                       .bytes_per_cycle = real_at(row, "bytes_per_cycle"),
                                   });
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
    if (count_at(row, "smallest") == count_at(row, "largest"))
        site->size = count_at(row, "smallest");
    return read_frames(digest, json_object_get(row, "frames"), site);
}

static struct error *read_report(struct digest *digest, const json_t *report)
{
    const json_t *rows = json_object_get(report, "leaks_by_backtrace");
    if (count_at(report, "schema") > 1)
        return error_new("it is a report of a later schema than 1; use a newer perf-leak");
    if (count_at(report, "schema") == 0 || !json_is_array(rows) || !text_at(report, "resource"))
        return error_new("it is JSON, but not a report of `perf-leak analyze --format json`");
    digest->resource = keep(digest, text_at(report, "resource"));
    digest->has_sizes = strcmp(text_at(report, "unit") ?: "bytes", "bytes") == 0;

    uint64_t blocks = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        TRY(error_wrap(read_site(digest, json_array_get(rows, i)), "leaks_by_backtrace[%zu]", i));
        blocks += ARRAY_LAST(&digest->sites)->held.blocks;
    }
    if (blocks < count_at(json_object_get(report, "totals"), "unfreed_blocks"))
        warnings_add(&digest->warnings, "it was cut by --top, so a site that it leaves out "
                                        "will look new or gone");
    const json_t *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            warnings_add(&digest->warnings, "%s", json_string_value(json_array_get(warnings, i)));
    return NULL;
}

struct input {
    int descriptor;
    bool has_begun;
};

/* jansson's own json_loadfd reads one byte at a time. */
static size_t read_some(void *buffer, size_t size, void *context)
{
    struct input *input = context;
    ssize_t count = read(input->descriptor, buffer, size);
    if (!input->has_begun && count >= 3 && memcmp(buffer, BYTE_ORDER_MARK, 3) == 0)
        memset(buffer, ' ', 3);
    input->has_begun = true;
    return (size_t)count;
}

struct error *digest_read_json(struct digest *digest, int descriptor)
{
    json_error_t problem;
    json_t *report = json_load_callback(read_some, &(struct input){descriptor, false}, 0, &problem);
    if (!report)
        return error_new("line %d: it is not valid JSON: %s", problem.line, problem.text);
    struct error *error = read_report(digest, report);
    json_decref(report);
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

void digest_deinit(struct digest *digest)
{
    ARRAY_FOR_EACH(site, &digest->sites)
        ARRAY_FREE(&site->locations);
    ARRAY_FREE(&digest->sites);
    warnings_deinit(&digest->warnings);
    string_set_deinit(&digest->strings);
}
