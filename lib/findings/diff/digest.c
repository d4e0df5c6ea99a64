#include "findings/diff/digest.h"

#include "base/text.h"

/* A report holds names in their printable form, so a trace's must take that form to match. */
const char *digest_keep(struct digest *digest, const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *printable = text_printable(text);
    return string_set_keep(&digest->strings, printable, strlen(printable));
}

struct location digest_keep_location(struct digest *digest, struct location location)
{
    location.function = digest_keep(digest, location.function);
    location.file = digest_keep(digest, location.file);
    location.module = digest_keep(digest, location.module);
    location.symbol = location.bare_name = NULL;
    location.line = location.file ? location.line : 0;
    location.frame = (uint32_t)location.offset; /* tells the rounds of a recursion apart */
    location.role = (uint8_t)code_role_of(location.function, location.file, location.module);
    return location;
}

void digest_of_findings(struct digest *digest, const struct findings *findings)
{
    digest->resource = findings->resource;
    digest->resource.name = digest_keep(digest, findings->resource.name);
    AUTO_FREE location_array locations = {0};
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
            ARRAY_PUSH(&site.locations, digest_keep_location(digest, *location));
        site.owner = backtrace_owner(&site.locations);
        ARRAY_PUSH(&digest->sites, site);
    }
    warnings_add_all(&digest->warnings, &findings->warnings);
}

void digest_deinit(struct digest *digest)
{
    ARRAY_FREE_EACH(site, &digest->sites, ARRAY_FREE(&site->locations));
    warnings_deinit(&digest->warnings);
    string_set_deinit(&digest->strings);
}
