#include "watch/smaps.h"

#include "base/span.h"
#include "base/text.h"
#include "process/proc.h"

static enum mapping_kind kind_of(const struct proc_mapping *mapping)
{
    struct span path = span_of(mapping->path);
    if (span_equals(path, "[heap]"))
        return MAPPING_BREAK;
    if (span_equals(path, "[stack]"))
        return MAPPING_STACK;
    if (!span_is_empty(path) && !span_starts_with(path, "[anon:"))
        return MAPPING_OTHER;
    return span_equals(mapping->permissions, "rw-p")   ? MAPPING_PLAIN
           : span_equals(mapping->permissions, "---p") ? MAPPING_RESERVE
                                                       : MAPPING_OTHER;
}

static struct watched_mapping *last_of(const struct smaps_tally *tally)
{
    return tally->mappings.count ? ARRAY_LAST(&tally->mappings) : NULL;
}

static void forget_from(struct smaps_tally *tally, uint64_t address)
{
    struct watched_mapping *last;
    while ((last = last_of(tally)) && last->start >= address)
        tally->mappings.count--;
    if (last && last->end > address) {
        last->end = address;
        last->bytes = MIN(last->bytes, last->end - last->start);
    }
}

void smaps_add_line(void *tally, const char *line)
{
    struct smaps_tally *self = tally;
    struct watched_mapping *last = last_of(self);
    struct proc_mapping mapping;
    if (last && starts_with(line, "Anonymous:")) {
        last->bytes = proc_find_number(line, "Anonymous");
    } else if (last && starts_with(line, "VmFlags:")) {
        last->is_unreserved = strstr(line, " nr");
    } else if (proc_parse_mapping(line, &mapping)) {
        forget_from(self, mapping.start);
        ARRAY_PUSH(&self->mappings, (struct watched_mapping){.start = mapping.start,
                                                             .end = mapping.end,
                                                             .kind = kind_of(&mapping)});
    }
}

void smaps_finish(struct smaps_tally *tally, uint64_t values[GAUGE_COUNT])
{
    ARRAY_FOR_EACH(mapping, &tally->mappings)
        values[mapping->kind == MAPPING_BREAK   ? GAUGE_HEAP
               : mapping->kind == MAPPING_STACK ? GAUGE_STACK
                                                : GAUGE_ANONYMOUS] += mapping->bytes;
    uint64_t in_arenas = bytes_in_arenas(tally->mappings.items, tally->mappings.count);
    values[GAUGE_ANONYMOUS] -= in_arenas;
    values[GAUGE_HEAP] += in_arenas;
    values[GAUGE_MAPPINGS] += tally->mappings.count;
    ARRAY_FREE(&tally->mappings);
}
