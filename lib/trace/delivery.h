/* Some records in time order, which a consumer takes one by one. */
#pragma once

#include "trace/consumer.h"

#define DELIVERY_PREFETCH 4096 /* bytes; the records are still in the reader's cache */

struct byte_input;

struct delivery {
    struct records rest;
    uint64_t position; /* of the latest sample: its line in text, its number from 1 in perf.data */

    const uint64_t *positions; /* NULL if the samples are known by their numbers */
    struct trace_facts *facts;
    const struct byte_input *file;
    byte_array *completed;
};

/* For a record of STACK_SNAPSHOT_IN_FILE. Returns the copy, which is of STACK_SNAPSHOT. */
const struct record *append_with_snapshot(byte_array *records, const struct record *record,
                                          const struct byte_input *file);

/* NULL after the last. Each lasts until the next is taken. */
static inline const struct record *delivery_take(struct delivery *delivery)
{
    const struct record *record = records_take(&delivery->rest);
    if (UNLIKELY(!record || record->kind != RECORD_SAMPLE))
        return record;
    __builtin_prefetch((const char *)record + DELIVERY_PREFETCH);
    struct trace_facts *facts = delivery->facts;
    if (UNLIKELY(facts->samples++ == 0))
        facts->first_time = record->time;
    facts->last_time = MAX(facts->last_time, record->time);
    facts->events.items[record->event].samples++;
    delivery->position = delivery->positions ? *delivery->positions++ : facts->samples;
    if (record->stack_form != STACK_SNAPSHOT_IN_FILE)
        return record;
    delivery->completed->count = 0;
    return append_with_snapshot(delivery->completed, record, delivery->file);
}
