#include "trace/relay.h"

#define BATCH_SIZE (128 * KIB)
#define LONG_BACKLOG (RELAY_BATCHES / 4)

void relay_init(struct relay *relay, const struct trace_consumer *consumer,
                struct trace_facts *facts, const struct byte_input *file)
{
    *relay = (struct relay){.consumer = consumer,
                            .facts = facts,
                            .file = file,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
}

static void deliver_batch(struct relay *relay, struct batch *batch)
{
    if (batch->records.count == 0)
        return;
    relay->consumer->deliver(
        relay->consumer->context,
        &(struct delivery){{batch->records.items, batch->records.items + batch->records.count},
                           .positions = batch->positions.count > 0 ? batch->positions.items : NULL,
                           relay->facts,
                           relay->file,
                           &relay->completed});
    batch->records.count = batch->positions.count = batch->bytes_in_file = 0;
}

static void *deliver_batches(void *argument)
{
    struct relay *relay = argument;
    pthread_mutex_lock(&relay->lock);
    while (!relay->is_closing) {
        if (relay->delivered == relay->sent) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        deliver_batch(relay, &relay->batches[relay->delivered % RELAY_BATCHES]);
        pthread_mutex_lock(&relay->lock);
        if (relay->sent - ++relay->delivered <= RELAY_BATCHES / 2)
            pthread_cond_signal(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

static void wait_for_backlog(struct relay *relay, uint64_t at_most)
{
    pthread_mutex_lock(&relay->lock);
    while (relay->sent - relay->delivered > at_most)
        pthread_cond_wait(&relay->changed, &relay->lock);
    pthread_mutex_unlock(&relay->lock);
}

static void hand_over(struct relay *relay)
{
    if (!relay->has_thread)
        relay->has_thread = pthread_create(&relay->thread, NULL, deliver_batches, relay) == 0;
    if (!relay->has_thread) {
        deliver_batch(relay, &relay->filling);
        return;
    }
    wait_for_backlog(relay, RELAY_BATCHES - 1);
    struct batch *slot = &relay->batches[relay->sent % RELAY_BATCHES];
    struct batch spent = *slot;
    *slot = relay->filling;
    relay->filling = spent;

    pthread_mutex_lock(&relay->lock);
    relay->is_behind = ++relay->sent - relay->delivered > LONG_BACKLOG;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

struct record *relay_reserve(struct relay *relay, size_t words_size)
{
    byte_array *bytes = &relay->filling.records;
    ARRAY_RESERVE(bytes, bytes->count + record_stored_size(words_size));
    return (struct record *)(bytes->items + bytes->count);
}

static void hand_over_if_full(struct relay *relay)
{
    if (relay->filling.records.count + relay->filling.bytes_in_file >= BATCH_SIZE)
        hand_over(relay);
}

void relay_commit(struct relay *relay, uint64_t position)
{
    byte_array *bytes = &relay->filling.records;
    if (position != NO_POSITION)
        ARRAY_PUSH(&relay->filling.positions, position);
    bytes->count += record_stored_size(((struct record *)(bytes->items + bytes->count))->size);
    hand_over_if_full(relay);
}

/* The side that has time to spare fetches a snapshot. */
static void send_one(struct relay *relay, const struct record *record)
{
    struct batch *batch = &relay->filling;
    const bool is_in_file = record->stack_form == STACK_SNAPSHOT_IN_FILE;
    if (is_in_file && relay->is_behind) {
        append_with_snapshot(&batch->records, record, relay->file);
    } else {
        ARRAY_APPEND(&batch->records, (const unsigned char *)record,
                     record_stored_size(record->size));
        batch->bytes_in_file += is_in_file ? snapshot_in_file(record).size : 0;
    }
    hand_over_if_full(relay);
}

void relay_send(struct relay *relay, struct records records)
{
    while (relay->has_snapshots_in_file && records.at < records.end)
        send_one(relay, records_take(&records));
    ARRAY_APPEND(&relay->filling.records, records.at, (size_t)(records.end - records.at));
    hand_over_if_full(relay);
}

void relay_preview(const struct relay *relay, const struct record *record)
{
    if (record->kind == RECORD_MAP && relay->consumer->preview && !relay->has_thread)
        relay->consumer->preview(relay->consumer->context, (const void *)record->words);
}

void relay_drain(struct relay *relay)
{
    wait_for_backlog(relay, 0);
    deliver_batch(relay, &relay->filling);
}

void relay_end_round(struct relay *relay)
{
    if (!relay->consumer->end_round)
        return;
    relay_drain(relay);
    relay->consumer->end_round(relay->consumer->context);
}

static void batch_deinit(struct batch *batch)
{
    ARRAY_FREE(&batch->records);
    ARRAY_FREE(&batch->positions);
}

void relay_deinit(struct relay *relay)
{
    relay_drain(relay);
    pthread_mutex_lock(&relay->lock);
    relay->is_closing = true;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    if (relay->has_thread)
        pthread_join(relay->thread, NULL);

    ARRAY_FREE(&relay->completed);
    batch_deinit(&relay->filling);
    for (size_t i = 0; i < RELAY_BATCHES; i++)
        batch_deinit(&relay->batches[i]);
}
