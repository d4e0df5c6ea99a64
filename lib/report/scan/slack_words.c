#include "report/scan/slack_words.h"

#include "base/text.h"
#include "report/scan/scan_words.h"
#include "scan/result/pins.h"

enum {
    NOTABLE_BYTES = 4 << 20, /* less explains no swollen process, */
    NOTABLE_SHARE = 5,       /* nor does less than one part in so many */
    MINOR_PART = 20,
    NAME_WIDTH = 32,
    PINS_SHOWN = 2,
};

static const struct scan_result *latest_of(const struct subject *subject)
{
    return &subject->change->latest.result;
}

static struct short_text bytes(uint64_t count)
{
    return format_bytes((double)count);
}

bool slack_is_notable(const struct subject *subject)
{
    const struct scan_result *result = latest_of(subject);
    const struct conclusion *conclusion = subject->conclusion;
    const uint64_t anonymous = result->resident.total - result->resident.files;
    return result->slack.is_known &&
           ((conclusion_has_cause(conclusion) && conclusion->row->kind == ROW_FREE) ||
            result->resident.free >= MAX(NOTABLE_BYTES, anonymous / NOTABLE_SHARE));
}

char *describe_slack_places(const struct scan_result *result)
{
    const __auto_type places = &result->slack.places;
    if (places->count == 0)
        return must_strdup("");
    const struct slack_place *largest = places->items;
    size_t arenas = 0;
    ARRAY_FOR_EACH(place, places)
        arenas += place->size == 0 && place->bytes >= largest->bytes / MINOR_PART;
    if (largest->size > 0 && largest->bytes > result->resident.free / 2)
        return must_format(", in slabs for blocks of %s B", format_count(largest->size).text);
    return largest->size == 0 && arenas > 1 ? must_format(", in %zu arenas", arenas)
                                            : must_strdup("");
}

static bool is_worthwhile(const struct scan_result *result, const struct cure *cure)
{
    return cure->action && cure->bytes > result->resident.free / NOTABLE_SHARE;
}

/* Only a peak of each arena in turn gains by sharing one, and a scan cannot see when they were. */
static char *describe_cure(const struct slack *slack, enum cure_kind kind)
{
    AUTO_FREE char *action = clip_name(slack->cures[kind].action, 2 * NAME_WIDTH);
    return must_format("%s would return %s%s", action, kind == CURE_FEWER_ARENAS ? "up to " : "",
                       bytes(slack->cures[kind].bytes).text);
}

/* The one that made most of the pins, if they were traced; else NULL. */
static const struct finding *find_maker(const struct subject *subject)
{
    const struct findings *findings = subject->findings;
    if (!findings)
        return NULL;
    AUTO_FREE pin_list pins = list_pins(&findings->scan.closing.result);
    ARRAY_FOR_EACH(finding, &findings->list)
        if (pins.count > 0 && finding->reach.pinned > (double)pins.items->pinned / 2)
            return finding;
    return NULL;
}

static char *name_maker(const struct subject *subject)
{
    const struct finding *maker = find_maker(subject);
    return maker ? name_finding_function(subject->findings, maker) : NULL;
}

/* " from log_result(), held by `results`" */
static char *describe_origin(const struct scan_result *result, const struct owners_pins *pins,
                             const char *maker)
{
    char *text = must_strdup("");
    if (maker) {
        AUTO_FREE char *name = clip_name(maker, NAME_WIDTH);
        must_append(&text, "", " from %s(),", name);
    }
    AUTO_FREE char *holder =
        pins->kind->is_lost ? NULL : describe_holder(&result->holders.items[pins->kind->owner]);
    must_append(&text, "", " %s%s", holder ? "held by " : "lost", holder ?: "");
    return text;
}

static enum cure_kind easiest_cure(const struct scan_result *result)
{
    enum cure_kind kind = 0;
    while (kind < CURE_KINDS && !is_worthwhile(result, &result->slack.cures[kind]))
        kind++;
    return kind;
}

char *advise_on_slack(const struct subject *subject, size_t width)
{
    const struct scan_result *result = latest_of(subject);
    const enum cure_kind kind = easiest_cure(result);
    if (kind == CURE_KINDS)
        return NULL;
    AUTO_FREE char *cure = describe_cure(&result->slack, kind);
    AUTO_FREE pin_list pins = list_pins(result);
    AUTO_FREE char *maker = name_maker(subject);
    const uint64_t blocks = pins.count > 0 ? pins.items->blocks.amount.blocks : 0;
    const bool has_pins = blocks > 0 && pins.items->pinned > result->resident.free / 2;
    for (int tries = 0; has_pins && tries < 2; tries++) {
        AUTO_FREE char *origin = describe_origin(result, pins.items, tries == 0 ? maker : NULL);
        AUTO_FREE char *text =
            kind == CURE_MOVE_PINS
                ? must_format("%s block%s%s pin%s %s; allocate such blocks apart.",
                              format_count(blocks).text, plural(blocks), origin,
                              blocks == 1 ? "s" : "", bytes(pins.items->pinned).text)
                : must_format("%s, among %s block%s%s.", cure, format_count(blocks).text,
                              plural(blocks), origin);
        if (strlen(text) <= width)
            return must_strdup(text);
    }
    return must_format("%s.", cure);
}

static void write_parts(FILE *out, const struct scan_result *result)
{
    const struct slack *slack = &result->slack;
    const uint64_t free = result->resident.free;
    const struct {
        uint64_t bytes;
        const char *words;
    } parts[] = {{slack->returnable, "could be returned now"},
                 {slack->pinned, "is pinned by blocks in use"},
                 {slack->cached, "is in threads' caches"},
                 {slack_overhead(slack, free), "is overhead"}};
    AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].bytes > free / MINOR_PART)
            must_append(&text, "; ", "%s %s", bytes(parts[i].bytes).text, parts[i].words);
    AUTO_FREE char *places = describe_slack_places(result);
    fprintf(out, "\n%s is free%s: %s.\n", bytes(free).text, places, text ?: "nothing is resident");
}

static size_t write_pins(FILE *out, const struct subject *subject)
{
    const struct scan_result *result = latest_of(subject);
    AUTO_FREE pin_list pins = list_pins(result);
    AUTO_FREE char *maker = name_maker(subject);
    const struct finding *finding = find_maker(subject);
    size_t count = 0;
    for (; count < MIN(pins.count, PINS_SHOWN) &&
           pins.items[count].pinned > result->resident.free / NOTABLE_SHARE;
         count++) {
        const struct owners_pins *own = &pins.items[count];
        AUTO_FREE char *blocks = describe_step(result, &own->blocks);
        AUTO_FREE char *origin = describe_origin(result, own, count == 0 ? maker : NULL);
        fprintf(out, "%10s lies among %s%s%s", bytes(own->pinned).text, blocks,
                count == 0 && maker ? "" : ",", origin);
        if (count == 0 && finding)
            fprintf(out, "  #%td", finding - subject->findings->list.items + 1);
        fputc('\n', out);
    }
    return count;
}

size_t write_slack(FILE *out, const struct subject *subject)
{
    const struct scan_result *result = latest_of(subject);
    write_parts(out, result);
    size_t lines = 2 + write_pins(out, subject);
    for (enum cure_kind kind = 0; kind < CURE_KINDS; kind++) {
        if (!is_worthwhile(result, &result->slack.cures[kind]))
            continue;
        AUTO_FREE char *cure = describe_cure(&result->slack, kind);
        fprintf(out, "      %s\n", cure);
        lines++;
    }
    return lines;
}
