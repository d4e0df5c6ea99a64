/* Each event in the lives of chosen blocks, gathered by watching a replay. */
#pragma once

#include "findings/backtrace.h"
#include "findings/summary.h"
#include "heap/accounts.h"

/* Exactly one of the three is set. */
struct block_choice {
    bool has_size, has_address;
    uint64_t size, address;
    const char *site; /* an id that is_site_id accepts */
};

struct block_event {
    enum change_kind kind; /* CHANGE_RETRACTED if it proved not to be an event */
    const struct ledger *ledger;
    uint32_t life;  /* the same for all the events of one block; NO_ID if it was never seen */
    stack_id stack; /* NO_STACK if the trace has none */
    int32_t pid, tid;
    nanoseconds time;
    uint64_t position;              /* 0 if no event did it, as for an exec */
    uint64_t old_address, old_size; /* what was released */
    uint64_t address, size;         /* what was acquired */
    bool joins;                     /* the block was not followed until this resize */
    bool splits;                    /* a trim has left two pieces */
};

struct block_log {
    struct block_choice filter;
    struct replay *replay;
    struct symbolizer symbolizer;

    ARRAY(struct block_event) events;
    uint32_t count; /* of lives */

    /* Set by block_log_finish. */
    struct resource_kind resource;
    struct trace_summary trace;
    bool has_several_processes, has_several_threads;

    struct number_set positions;     /* at which followed blocks were allocated: see key_of */
    ARRAY(size_t) event_of_position; /* by the id of that position */
    ARRAY(uint8_t) stack_matches;    /* 0 if not yet known, else 1 + whether it is the site */
};

bool is_site_id(const char *text);

/* Returns the observer to run `replay` with. `log` must not be moved. */
struct ledger_observer block_log_init(struct block_log *log, struct replay *replay,
                                      struct block_choice filter);
/* After the replay: keeps only the true events of the chosen resource. */
void block_log_finish(struct block_log *log);
void block_log_deinit(struct block_log *log);
