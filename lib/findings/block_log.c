#include "findings/block_log.h"

#include "replay/pass.h"

enum {
    SHORT_ID = 8,
    LONG_ID = 16
};

bool is_site_id(const char *text)
{
    size_t length = strlen(text);
    return (length == SHORT_ID || length == LONG_ID) &&
           strspn(text, "0123456789abcdefABCDEF") == length;
}

static bool is_the_site(struct block_log *log, stack_id stack)
{
    uint8_t *known = ARRAY_AT_GROWING(&log->stack_matches, stack);
    if (*known == 0) {
        /* Stacks with one fingerprint have consecutive long ids, and cannot be told apart here. */
        uint64_t fingerprint = backtrace_fingerprint(&log->symbolizer, stack);
        uint64_t id = strtoull(log->filter.site, NULL, 16);
        bool matches = strlen(log->filter.site) == SHORT_ID ? fingerprint >> 32 == id
                                                            : id - fingerprint <= UINT16_MAX;
        *known = 1 + matches;
    }
    return *known == 2;
}

static bool is_chosen(struct block_log *log, const struct ledger *ledger,
                      const struct change *change)
{
    const struct block_choice *filter = &log->filter;
    const struct block *block = change->block;
    if (filter->has_size)
        return block->size == filter->size;
    if (!filter->has_address)
        return is_the_site(log, block->site);
    return filter->address - block->address <
           (resource_of(ledger)->kind.has_ranges ? block->size : 1);
}

/* One event makes both ends of a pipe, while the pieces of a range are all one block. */
static uint64_t key_of(const struct ledger *ledger, const struct block *block)
{
    const unsigned position_bits = 40;
    return block->position ^
           (resource_of(ledger)->kind.has_ranges ? 0 : block->address << position_bits);
}

/* The event that made the block, or NULL if it is not followed. */
static struct block_event *birth_of(const struct block_log *log, const struct ledger *ledger,
                                    const struct block *block)
{
    uint32_t id = block ? number_set_find(&log->positions, key_of(ledger, block)) : NO_ID;
    return id == NO_ID ? NULL : &log->events.items[log->event_of_position.items[id]];
}

static struct block_event describe(struct block_log *log, const struct ledger *ledger,
                                   const struct change *change)
{
    struct replay *replay = log->replay;
    bool is_call = replay->sample && change->kind != CHANGE_DISCARDED;
    struct block_event event = {
        .kind = change->kind,
        .ledger = ledger,
        .life = NO_ID,
        .stack = NO_STACK,
        .pid = change->heap->pid,
        .tid = is_call ? replay->sample->tid : 0,
        .time = replay->now,
        .position = is_call ? replay->position : 0,
    };
    if (change->old) {
        event.old_address = change->old->address;
        event.old_size = change->old->size;
    }
    if (change->kind == CHANGE_TRIMMED) {
        event.splits =
            change->start > event.old_address && change->end < event.old_address + event.old_size;
        event.old_address = change->start;
        event.old_size = change->end - change->start;
    }
    if (change->block) {
        event.address = change->block->address;
        event.size = change->block->size;
        event.stack = change->block->site;
    } else if (change->kind != CHANGE_REPLACED) {
        event.stack = replay_current_stack(replay);
    }
    return event;
}

/* The block proved to be part of an enclosing call's, but what it replaced is gone all the same. */
static void retract(struct block_event *birth)
{
    birth->kind = birth->kind == CHANGE_RESIZED && !birth->joins ? CHANGE_FREED : CHANGE_RETRACTED;
    birth->address = birth->size = 0;
}

static void notify(void *context, const struct ledger *ledger, const struct change *change)
{
    struct block_log *log = context;
    if (change->kind == CHANGE_UNKNOWN_FREED) {
        if (log->filter.has_address && log->filter.address == change->old->address)
            ARRAY_PUSH(&log->events, describe(log, ledger, change));
        return;
    }
    struct block_event *birth = birth_of(log, ledger, change->old);
    if (birth && change->kind == CHANGE_RETRACTED) {
        retract(birth);
        return;
    }
    if (!birth && !(change->block && is_chosen(log, ledger, change)))
        return;

    struct block_event event = describe(log, ledger, change);
    event.life = birth ? birth->life : log->count++;
    event.joins = !birth && change->old;
    if (change->block) {
        uint32_t id = number_set_intern(&log->positions, key_of(ledger, change->block));
        *ARRAY_AT_GROWING(&log->event_of_position, id) = log->events.count;
    }
    ARRAY_PUSH(&log->events, event);
}

struct ledger_observer block_log_init(struct block_log *log, struct replay *replay,
                                      struct block_choice filter)
{
    *log = (struct block_log){
        .filter = filter,
        .replay = replay,
        .symbolizer = {.modules = &replay->modules, .stacks = &replay->stacks},
    };
    return (struct ledger_observer){log, notify};
}

void block_log_finish(struct block_log *log)
{
    const struct resource *chosen = log->replay->chosen;
    ARRAY_KEEP_IF(event, &log->events,
                  event->ledger == &chosen->ledger && event->kind != CHANGE_RETRACTED);
    log->resource = chosen->kind;
    log->trace = summarize_trace(log->replay);
    log->has_several_processes = chosen->ledger.processes.count > 1;
    log->has_several_threads = chosen->pairing.has_several_threads;
}

void block_log_deinit(struct block_log *log)
{
    symbolizer_deinit(&log->symbolizer);
    ARRAY_FREE(&log->events);
    number_set_deinit(&log->positions);
    ARRAY_FREE(&log->event_of_position);
    ARRAY_FREE(&log->stack_matches);
}
