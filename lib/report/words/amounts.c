#include "report/words/amounts.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct short_text format_amount(const struct resource_kind *resource, double amount)
{
    if (resource->has_sizes)
        return format_bytes(amount);
    struct short_text number;
    if (amount >= 9.95 && amount < 0x1p63)
        number = format_count((uint64_t)round(amount));
    else
        snprintf(number.text, sizeof number.text, "%.2g", amount);
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.30s handle%s", number.text,
             strcmp(number.text, "1") == 0 ? "" : "s");
    return result;
}

struct short_text format_rate(const struct resource_kind *resource, double per_second)
{
    static const char *const units[] = {"s", "min", "h"};
    size_t unit = 0;
    for (; per_second > 0 && per_second < 0.95 && unit < 2; unit++)
        per_second *= 60;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.35s/%s", format_amount(resource, per_second).text,
             units[unit]);
    return result;
}

char *count_findings(const char *before_sites, size_t finding_count, size_t site_count)
{
    if (finding_count == site_count)
        return must_format("%s %s site%s", before_sites, format_count(site_count).text,
                           plural(site_count));
    return must_format("in %s finding%s (%s site%s)", format_count(finding_count).text,
                       plural(finding_count), format_count(site_count).text, plural(site_count));
}
