#include "record/perf/channel_shape.h"

enum channel_kind channel_of(const struct probe_event *event)
{
    if (event_wants_stack(event))
        return event->is_return_probe ? CHANNEL_RETURNS : CHANNEL_EXITS;
    return event->is_return_probe ? CHANNEL_PLAIN_RETURNS : CHANNEL_CALLS;
}

static void make_room_for(struct channel_shape *shape, const struct probe_site *site)
{
    size_t needed[SLOT_WIDTH_COUNT] = {0};
    for (size_t i = 0; i < site->operand_count; i++) {
        enum slot_width width = slot_width_of(&site->operands[i]);
        needed[width]++;
        shape->slots[width] = MAX(shape->slots[width], needed[width]);
    }
}

struct channel_shape channel_shape_of(const struct plan *plan, enum channel_kind kind)
{
    static const char *const names[CHANNEL_COUNT] = {[CHANNEL_CALLS] = "calls",
                                                     [CHANNEL_PLAIN_RETURNS] = "plain_returns",
                                                     [CHANNEL_RETURNS] = "returns",
                                                     [CHANNEL_EXITS] = "exits"};
    struct channel_shape shape = {.name = names[kind]};
    ARRAY_FOR_EACH(event, &plan->events) {
        if (channel_of(event) != kind)
            continue;
        shape.wants_stack = event_wants_stack(event);
        shape.is_frequent |= event->is_frequent;
        shape.is_used = true;
        ARRAY_FOR_EACH(site, &event->sites)
            make_room_for(&shape, site);
    }
    return shape;
}
