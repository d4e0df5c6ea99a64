#include "findings/block_log.h"

enum {
    SHORT_ID = 8,
    LONG_ID = 16
};

bool lives_is_site_id(const char *text)
{
    size_t length = strlen(text);
    return (length == SHORT_ID || length == LONG_ID) &&
           strspn(text, "0123456789abcdefABCDEF") == length;
}

static bool is_the_site(struct lives *lives, uint32_t stack)
{
    uint8_t *known = ARRAY_AT_GROWING(&lives->stack_matches, stack);
    if (*known == 0) {
        /* Stacks with one fingerprint have consecutive long ids, and cannot be told apart here. */
        uint64_t fingerprint = backtrace_fingerprint(&lives->symbolizer, stack);
        uint64_t id = strtoull(lives->filter.site, NULL, 16);
        bool matches = strlen(lives->filter.site) == SHORT_ID ? fingerprint >> 32 == id
                                                              : id - fingerprint <= UINT16_MAX;
        *known = 1 + matches;
    }
    return *known == 2;
}

static bool has_ranges(const struct replay *replay, const struct ledger *ledger)
{
    ARRAY_FOR_EACH(resource, &replay->resources)
        if (&(*resource)->ledger == ledger)
            return (*resource)->has_ranges;
    return false;
}

static bool is_chosen(struct lives *lives, const struct ledger *ledger, const struct change *change)
{
    const struct life_filter *filter = &lives->filter;
    const struct block *block = change->block;
    if (filter->has_size)
        return block->size == filter->size;
    if (!filter->has_address)
        return is_the_site(lives, block->site);
    return filter->address - block->address < (has_ranges(lives->replay, ledger) ? block->size : 1);
}

/* The event that made the block, or NULL if it is not followed. */
static struct life_event *birth_of(const struct lives *lives, const struct block *block)
{
    uint32_t id = block ? number_set_find(&lives->positions, block->position) : NO_ID;
    return id == NO_ID ? NULL : &lives->events.items[lives->event_of_position.items[id]];
}

static struct life_event describe(struct lives *lives, const struct ledger *ledger,
                                  const struct change *change)
{
    struct replay *replay = lives->replay;
    bool is_call = replay->sample && change->kind != CHANGE_DISCARDED;
    struct life_event event = {
        .kind = change->kind,
        .ledger = ledger,
        .life = NO_ID,
        .stack = NO_ID,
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
static void retract(struct life_event *birth)
{
    birth->kind = birth->kind == CHANGE_RESIZED && !birth->joins ? CHANGE_FREED : CHANGE_RETRACTED;
    birth->address = birth->size = 0;
}

static void notify(void *context, const struct ledger *ledger, const struct change *change)
{
    struct lives *lives = context;
    if (change->kind == CHANGE_UNKNOWN_FREED) {
        if (lives->filter.has_address && lives->filter.address == change->old->address)
            ARRAY_PUSH(&lives->events, describe(lives, ledger, change));
        return;
    }
    struct life_event *birth = birth_of(lives, change->old);
    if (birth && change->kind == CHANGE_RETRACTED) {
        retract(birth);
        return;
    }
    if (!birth && !(change->block && is_chosen(lives, ledger, change)))
        return;

    struct life_event event = describe(lives, ledger, change);
    event.life = birth ? birth->life : lives->count++;
    event.joins = !birth && change->old;
    if (change->block) {
        uint32_t id = number_set_intern(&lives->positions, change->block->position);
        *ARRAY_AT_GROWING(&lives->event_of_position, id) = lives->events.count;
    }
    ARRAY_PUSH(&lives->events, event);
}

struct ledger_observer lives_init(struct lives *lives, struct replay *replay,
                                  struct life_filter filter)
{
    *lives = (struct lives){
        .filter = filter,
        .replay = replay,
        .symbolizer = {.modules = &replay->modules, .stacks = &replay->stacks},
    };
    return (struct ledger_observer){lives, notify};
}

void lives_deinit(struct lives *lives)
{
    symbolizer_deinit(&lives->symbolizer);
    ARRAY_FREE(&lives->events);
    number_set_deinit(&lives->positions);
    ARRAY_FREE(&lives->event_of_position);
    ARRAY_FREE(&lives->stack_matches);
}
