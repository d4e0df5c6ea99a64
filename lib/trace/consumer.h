/* What passes between a trace's reader and its consumer.
 *
 * The reader knows nothing of allocators. It shows each event type to its consumer once, the
 * consumer selects the fields it needs, and from then on samples carry just those. */
#pragma once

#include "arch/table.h"
#include "base/error.h"
#include "trace/record.h"

enum {
    TRACE_MAX_EVENT_TYPES = 4096,
    TRACE_MAX_FIELDS = 128,
    PROCESSOR_NAME_SIZE = 32
};

struct event_type {
    char *group; /* "" if it has none */
    char *name;
    ARRAY(char *) fields; /* the probe's own numeric fields, in order */
    bool is_return;       /* a return probe */
    bool is_sampled;      /* only some hits were recorded */
    uint64_t samples;
    uint64_t lost; /* meaningful if the trace has `loss_is_attributed` */
};

struct selection {
    uint8_t fields[RECORD_MAX_VALUES]; /* indexes into the type's fields */
    uint8_t count;
    bool stack;
    bool address; /* without a stack: the probe's own address, if the trace is binary */
};

struct delivery;

/* The calls never overlap, but `deliver` may be called on another thread. */
struct trace_consumer {
    void *context;
    /* Called once for each type before its first sample, and by the end for those without any. */
    struct error *(*select)(void *context, uint16_t event, const struct event_type *type,
                            struct selection *selection);
    /* It must take all the records. */
    void (*deliver)(void *context, struct delivery *delivery);
    /* Unless NULL, called after each round of perf.data, when all that can be delivered has been.
     */
    void (*end_round)(void *context);
    /* Unless NULL, shown the mappings at the start of perf.data, long before they are delivered. */
    void (*preview)(void *context, const struct map_record *map);
};

/* What the trace says of itself. It is up to date for each record taken. */
struct trace_facts {
    ARRAY(struct event_type) events;
    uint64_t samples;
    nanoseconds first_time, last_time; /* of samples */
    uint64_t lost;
    bool loss_is_known;      /* the input would have told of loss */
    bool loss_is_attributed; /* to event types */
    bool is_text;            /* which shows only the event types that have samples */
    bool has_times, has_pids;
    bool truncated;
    bool has_uncounted_loss; /* events are missing that are not in `lost` */
    byte_array scans;        /* what `record --scan` added, still encoded; whole only at the end */
    const struct arch *arch; /* of the recording machine, or else the assumed one */
    uint32_t page_size;      /* likewise */
    char foreign_processor[PROCESSOR_NAME_SIZE]; /* its name if it is unknown to us; else "" */
};

struct trace_source {
    const char *const *paths; /* the pieces of one trace, in order; "-" is standard input */
    size_t path_count;
    /* Called now and then, unless NULL. `total` is 0 for a stream of unknown length. */
    void (*progress)(uint64_t bytes_read, uint64_t total);
    int stream;       /* the descriptor that "-" reads */
    const char *name; /* for messages; NULL to go by the paths */
};
