/* What the readers of both kinds of trace share. */
#pragma once

#include "trace/input.h"
#include "trace/trace.h"

struct reading {
    struct input *input;
    const struct trace_consumer *consumer;
    struct trace_facts *facts;
    struct warnings *warnings;
};

bool looks_like_perf_data(const void *start, size_t size);
struct error *read_perf_data(struct reading *reading) MUST_CHECK;
struct error *read_script_text(struct reading *reading) MUST_CHECK;

static inline void count_sample(struct trace_facts *facts, const struct record *record)
{
    if (UNLIKELY(facts->samples++ == 0))
        facts->first_time = record->time;
    facts->last_time = MAX(facts->last_time, record->time);
    facts->events.items[record->event].samples++;
}
