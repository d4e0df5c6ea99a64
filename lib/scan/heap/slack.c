#include "scan/heap/slack.h"

#define MOST_PLACES 512 /* no allocator has more classes, and few machines more arenas */

void slack_add_place(struct slack *slack, struct slack_place place)
{
    ARRAY_FOR_EACH(known, &slack->places) {
        if (known->size == place.size && known->arena == place.arena) {
            known->bytes += place.bytes;
            return;
        }
    }
    if (place.bytes > 0 && slack->places.count < MOST_PLACES)
        ARRAY_PUSH(&slack->places, place);
}

void slack_add(struct slack *sum, const struct slack *more)
{
    if (!sum->keeper || more->returnable + more->pinned + more->cached >
                            sum->returnable + sum->pinned + sum->cached)
        sum->keeper = more->keeper;
    sum->is_known |= more->is_known;
    sum->returnable += more->returnable;
    sum->pinned += more->pinned;
    sum->cached += more->cached;
    for (enum cure_kind kind = 0; kind < CURE_KINDS; kind++) {
        struct cure *cure = &sum->cures[kind];
        const struct cure other = more->cures[kind];
        if (cure->action && other.action && strcmp(cure->action, other.action) == 0)
            cure->bytes += other.bytes;
        else if (other.bytes > cure->bytes)
            *cure = other;
    }
    ARRAY_FOR_EACH(place, &more->places)
        slack_add_place(sum, *place);
}

static int compare_places(const void *left, const void *right)
{
    const struct slack_place *a = left;
    const struct slack_place *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->size, b->size) ?: COMPARE(a->arena, b->arena);
}

void slack_settle(struct slack *slack, uint64_t free)
{
    ARRAY_SORT(&slack->places, compare_places);
    slack->cached = MIN(slack->cached, free);
    slack->pinned = MIN(slack->pinned, free - slack->cached);
    slack->returnable = MIN(slack->returnable, free - slack->cached - slack->pinned);
    for (enum cure_kind kind = 0; kind < CURE_KINDS; kind++)
        slack->cures[kind].bytes = MIN(slack->cures[kind].bytes, free);
}
