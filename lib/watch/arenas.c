#include "watch/arenas.h"

#include "base/units.h"

#define PIECE_SIZE (64 * MIB)
/* Go and Java align their heaps too, but ask for addresses far from all other mappings. */
#define NEIGHBOURHOOD (64 * 1024 * MIB)

/* Where the piece starts that this mapping ends in, if its reserve comes next; else 0. The two need
 * not touch, as the piece may have grown after the first was read. */
static uint64_t piece_with_reserve(const struct watched_mapping *used,
                                   const struct watched_mapping *next)
{
    const uint64_t start = align_down(used->end, PIECE_SIZE);
    const uint64_t end = start + PIECE_SIZE;
    return used->kind == MAPPING_PLAIN && used->start <= start && start < used->end &&
                   next->kind == MAPPING_RESERVE && next->start < end && end <= next->end
               ? start
               : 0;
}

static bool is_whole_pieces(const struct watched_mapping *mapping)
{
    return mapping->kind == MAPPING_PLAIN && (mapping->start | mapping->end) % PIECE_SIZE == 0;
}

uint64_t bytes_in_arenas(const struct watched_mapping *mappings, size_t count)
{
    uint64_t bytes = 0;
    uint64_t lowest = 0; /* of the pieces that have a reserve, but not MAP_NORESERVE */
    uint64_t highest = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const struct watched_mapping *used = &mappings[i];
        const uint64_t start = piece_with_reserve(used, used + 1);
        if (start == 0)
            continue;
        bytes += used->start % PIECE_SIZE == 0 ? used->bytes : MIN(used->bytes, used->end - start);
        if (!used->is_unreserved) {
            lowest = lowest ?: start;
            highest = start;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct watched_mapping *full = &mappings[i];
        bool is_near =
            lowest && full->end + NEIGHBOURHOOD > lowest && full->start < highest + NEIGHBOURHOOD;
        if (is_whole_pieces(full) && (full->is_unreserved || is_near))
            bytes += full->bytes;
    }
    return bytes;
}
