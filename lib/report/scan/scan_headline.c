#include "report/scan/scan_headline.h"

#include "base/text.h"
#include "report/scan/scan_words.h"
#include "scan/result/growth.h"

/* Less than this explains no swollen process, whatever its share. */
#define NOTABLE_BYTES (4 * MIB)

enum {
    NOTABLE_SHARE = 5 /* one part in so many */
};

static struct short_text bytes(uint64_t count)
{
    return format_bytes((double)count);
}

#define ADD_NOTE(headline, ...) ARRAY_PUSH(&(headline)->notes, must_format(__VA_ARGS__))

static char *describe_memory(const struct scan_result *result)
{
    const struct scan_resident *resident = &result->resident;
    AUTO_FREE char *name = text_printable(result->process_name);
    char *text = must_format("%s (%d)", name, result->pid);
    if (result->more_processes > 0)
        must_append(&text, " ", "and %zu more", result->more_processes);
    must_append(&text, "  ", "%s %s: %s in use, %s free in the allocator, %s other.",
                bytes(resident->total).text, result->is_from_core ? "in the core" : "resident",
                bytes(resident->in_use).text, bytes(resident->free).text,
                bytes(resident->stacks + resident->files + resident->other).text);
    if (!result->is_from_core)
        must_append(&text, "  ", "Paused %s", format_duration(result->pause).text);
    return text;
}

static char *describe_answer(const struct scan_result *result)
{
    char *text =
        result->lost.blocks > 0
            ? must_format("%s is lost: nothing points to it.", bytes(result->lost.bytes).text)
            : must_strdup(result->is_partial ? "Nothing is proven lost." : "Nothing is lost.");
    if (result->holders.count > 0) {
        const struct scan_holder *holder = &result->holders.items[0];
        AUTO_FREE char *name = describe_holder(holder);
        must_append(&text, " ", "%s is held by %s.", bytes(holder->amount.bytes).text, name);
    }
    return text;
}

char *describe_scan_growth(const struct scan_result *result)
{
    char *text = must_format("Over %s: %s in use", format_duration(result->interval).text,
                             format_growth(result->in_use_per_second).text);
    AUTO_FREE char *parts = NULL;
    if (result->lost_per_second > 0)
        must_append(&parts, ", ", "%s lost", format_growth(result->lost_per_second).text);
    AUTO_FREE ranking holders = rank_holders(result);
    if (holders.count > 0 && holders.items[0].bytes_per_second > 0) {
        AUTO_FREE char *name = describe_holder(&result->holders.items[holders.items[0].index]);
        must_append(&parts, ", ", "%s held by %s",
                    format_growth(holders.items[0].bytes_per_second).text, name);
    }
    if (parts)
        must_append(&text, " ", "(%s)", parts);
    must_append(&text, ", ", "%s free, %s resident.", format_growth(result->free_per_second).text,
                format_growth(result->resident_per_second).text);
    return text;
}

static bool is_notable(const struct scan_result *result, uint64_t part)
{
    const struct scan_resident *resident = &result->resident;
    return part >= NOTABLE_BYTES && part >= (resident->total - resident->files) / NOTABLE_SHARE;
}

/* Whether a part grows by most of what the whole does, and by more than a few pages. */
static bool explains_growth(const struct scan_result *result, double per_second)
{
    return per_second > result->resident_per_second / 2 && result->resident_per_second > 0 &&
           per_second * to_seconds(result->interval) >= 256.0 * KIB;
}

static void note_free_memory(struct scan_headline *headline, const struct scan_result *result)
{
    uint64_t resident = result->resident.free;
    if (!is_notable(result, resident) && !explains_growth(result, result->free_per_second))
        return;
    if (resident > 2 * (result->free_bytes - result->top_bytes))
        ADD_NOTE(headline,
                 "%s was freed, and malloc keeps it for reuse at the end of its heap. That is no "
                 "leak.",
                 bytes(resident).text);
    else
        ADD_NOTE(headline,
                 "%s is fragmentation, not a leak: it was freed, but stays resident between blocks "
                 "in use.",
                 bytes(resident).text);
    if (result->arenas > 2)
        ADD_NOTE(
            headline,
            "malloc_trim(0) gives back its whole pages, and MALLOC_ARENA_MAX=2 would pool what "
            "%u arenas now keep apart.",
            result->arenas);
    else
        ADD_NOTE(headline,
                 "malloc_trim(0) in the program gives back those pages that are wholly free.");
}

static void note_other_memory(struct scan_headline *headline, const struct scan_result *result)
{
    const struct scan_resident *resident = &result->resident;
    double outside =
        result->resident_per_second - result->in_use_per_second - result->free_per_second;
    if (resident->stacks > resident->in_use && is_notable(result, resident->stacks))
        ADD_NOTE(headline, "%s is in the stacks of threads.", bytes(resident->stacks).text);
    if ((resident->other > resident->in_use && is_notable(result, resident->other)) ||
        explains_growth(result, outside))
        ADD_NOTE(
            headline,
            "%s is not from malloc, as a runtime's own heap is not; `perf-leak record --probes "
            "mmap` shows who maps more.",
            bytes(resident->other).text);
}

void scan_headline_init(struct scan_headline *headline, const struct scan_result *result)
{
    *headline = (struct scan_headline){describe_memory(result), .answer = describe_answer(result)};
    if (result->is_partial)
        ADD_NOTE(headline, "This is not the whole picture: the warnings say what is missing.");
    if (result->interval > 0)
        ARRAY_PUSH(&headline->notes, describe_scan_growth(result));
    note_free_memory(headline, result);
    note_other_memory(headline, result);
    if (result->in_use.bytes > result->resident.in_use &&
        is_notable(result, result->in_use.bytes - result->resident.in_use))
        ADD_NOTE(headline, "The blocks add up to %s, but much of that is untouched or swapped out.",
                 bytes(result->in_use.bytes).text);
}

void scan_headline_deinit(struct scan_headline *headline)
{
    free(headline->memory);
    free(headline->answer);
    ARRAY_FREE_EACH(note, &headline->notes, free(*note));
}
