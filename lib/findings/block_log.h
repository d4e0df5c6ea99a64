/* The lives of chosen blocks, gathered by watching a replay. */
#pragma once

#include "findings/backtrace.h"
#include "replay/replay.h"

/* Exactly one of the three is set. */
struct life_filter {
    bool has_size, has_address;
    uint64_t size, address;
    const char *site; /* an id that lives_is_site_id accepts */
};

struct life_event {
    enum change_kind kind; /* CHANGE_RETRACTED if it proved not to be an event */
    const struct ledger *ledger;
    uint32_t life;  /* the same for all the events of one block; NO_ID if it was never seen */
    uint32_t stack; /* NO_ID if the trace has none */
    int32_t pid, tid;
    nanoseconds time;
    uint64_t position;              /* 0 if no event did it, as for an exec */
    uint64_t old_address, old_size; /* what was released */
    uint64_t address, size;         /* what was acquired */
    bool joins;                     /* the block was not followed until this resize */
    bool splits;                    /* a trim has left two pieces */
};

struct lives {
    struct life_filter filter;
    struct replay *replay;
    struct symbolizer symbolizer;

    ARRAY(struct life_event) events; /* of every resource */
    uint32_t count;
    struct number_set positions;     /* at which followed blocks were allocated */
    ARRAY(size_t) event_of_position; /* by the id of that position */
    ARRAY(uint8_t) stack_matches;    /* 0 if not yet known, else 1 + whether it is the site */
};

bool lives_is_site_id(const char *text);

/* Returns the observer to run `replay` with. `lives` must not be moved. */
struct ledger_observer lives_init(struct lives *lives, struct replay *replay,
                                  struct life_filter filter);
void lives_deinit(struct lives *lives);
