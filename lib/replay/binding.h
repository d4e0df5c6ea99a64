#pragma once

#include "replay/replay.h"

/* A trace_consumer's first callback, with a replay as its context: settles what an event type
 * means, which resource it belongs to, and which of its fields are worth reading. */
struct error *bind_event(void *context, uint16_t event, const struct event_type *type,
                         struct selection *selection) MUST_CHECK;
