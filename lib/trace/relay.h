/* Carries records from a reader to its consumer in batches, so that the two can work side by side.
 * A second thread makes the `deliver` calls once there is more than one batch.
 *
 * The facts and the warnings belong to the consumer's side: a reader drains the relay before it
 * touches them. */
#pragma once

#include "trace/delivery.h"

#include <pthread.h>

enum {
    RELAY_BATCHES = 8
};

#define NO_POSITION 0 /* of a record that is no sample */

struct batch {
    byte_array records;
    ARRAY(uint64_t) positions; /* of its samples; empty if they are known by their numbers */
    uint64_t bytes_in_file;
};

struct relay {
    const struct trace_consumer *consumer;
    struct trace_facts *facts;
    const struct byte_input *file;
    bool has_snapshots_in_file; /* the reader sets it */
    byte_array completed;       /* the latest record whose snapshot the consumer fetched */

    struct batch filling;
    struct batch batches[RELAY_BATCHES];
    uint64_t sent, delivered; /* batches */
    bool is_behind;           /* when the last was sent */
    bool has_thread, is_closing;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

void relay_init(struct relay *relay, const struct trace_consumer *consumer,
                struct trace_facts *facts, const struct byte_input *file);
/* Drains it first. */
void relay_deinit(struct relay *relay);

/* A record is built in place, and then committed. Reserving again keeps what was built, but may
 * move it. */
struct record *relay_reserve(struct relay *relay, size_t words_size);
void relay_commit(struct relay *relay, uint64_t position);
/* Copies records, whose samples are known by their numbers. */
void relay_send(struct relay *relay, struct records records);
/* For a record that will be sent later. */
void relay_preview(const struct relay *relay, const struct record *record);
/* Returns when all that was sent has been delivered. */
void relay_drain(struct relay *relay);
/* For a consumer that wants to know. */
void relay_end_round(struct relay *relay);
