#include "watch/arenas.h"

#include "base/span.h"
#include "base/units.h"

#define PIECE_SIZE (64 * MIB)
/* Go and Java align their heaps too, but ask for addresses far from all other mappings. */
#define NEIGHBOURHOOD (64 * 1024 * MIB)

static bool is_unnamed(const struct proc_mapping *mapping, const char *permissions)
{
    struct span path = span_of(mapping->path);
    return (span_is_empty(path) || span_starts_with(path, "[anon:")) &&
           span_equals(mapping->permissions, permissions);
}

static void take_piece_in_use(struct arena_tally *tally, struct arena_piece used)
{
    uint64_t start = align_down(used.end, PIECE_SIZE);
    if (start < used.start)
        return;
    tally->bytes += used.start % PIECE_SIZE == 0 ? used.bytes : MIN(used.bytes, used.end - start);
    if (!used.is_unreserved) {
        tally->lowest = tally->lowest ?: start;
        tally->highest = start;
    }
}

void arenas_begin_mapping(struct arena_tally *tally, const struct proc_mapping *mapping)
{
    if (mapping->start == tally->latest.end && mapping->start % PIECE_SIZE != 0 &&
        is_unnamed(mapping, "---p") && mapping->end >= align_up(mapping->start, PIECE_SIZE))
        take_piece_in_use(tally, tally->latest);
    tally->latest = is_unnamed(mapping, "rw-p")
                        ? (struct arena_piece){mapping->start, mapping->end, 0, false}
                        : (struct arena_piece){0};
}

void arenas_describe_mapping(struct arena_tally *tally, uint64_t bytes, bool is_unreserved)
{
    struct arena_piece *piece = &tally->latest;
    piece->bytes = bytes;
    piece->is_unreserved = is_unreserved;
    if (piece->end == 0 || (piece->start | piece->end) % PIECE_SIZE != 0)
        return;
    if (is_unreserved)
        tally->bytes += bytes;
    else
        ARRAY_PUSH(&tally->doubtful, *piece);
}

uint64_t arenas_finish(struct arena_tally *tally)
{
    ARRAY_FOR_EACH(piece, &tally->doubtful)
        if (tally->lowest && piece->end + NEIGHBOURHOOD > tally->lowest &&
            piece->start < tally->highest + NEIGHBOURHOOD)
            tally->bytes += piece->bytes;
    ARRAY_FREE(&tally->doubtful);
    return tally->bytes;
}
