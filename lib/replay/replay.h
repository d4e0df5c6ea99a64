/* All that is known of a trace so far: its ledgers, stacks and processes. pass.h fills it. */
#pragma once

#include "heap/pairing.h"
#include "probeset/meaning.h"
#include "replay/backtracer.h"
#include "scan/snapshots/stored.h"
#include "trace/trace.h"

enum window_end {
    WINDOW_TO_END,
    WINDOW_TO_TIME,
    WINDOW_TO_PEAK
};

struct replay;

/* For a trace that is being recorded on this machine. All zeros is none. */
struct live_replay {
    /* Called between events, about when the recorder has written all that it had. */
    void (*caught_up)(void *context, struct replay *replay);
    void *context;
};

struct replay_options {
    int32_t pid; /* 0 for every process */
    struct block_filter filter;
    enum window_end window_end;
    nanoseconds to;                  /* for WINDOW_TO_TIME */
    struct ledger_observer observer; /* of every resource; it may ask for any event's stack */
    const char *resource;            /* NULL: the heap, or else the only one */
    bool takes_any_resource;         /* of several without a heap, instead of failing */
    const char *symfs;
    bool wants_all_lines; /* the C library's too; only for speed */
    struct live_replay live;
};

struct resource {
    struct ledger ledger; /* first, for resource_of */
    struct resource_kind kind;
    struct pairing pairing;
};

#define resource_of(ledger) ((const struct resource *)(ledger))

/* How to read the samples of one event type. */
struct binding {
    struct meaning meaning;
    struct resource *resource; /* NULL for marks, RSS and foreign events */
    uint16_t function;
    bool is_site;                        /* its stack says where a block was made */
    uint8_t operands[RECORD_MAX_VALUES]; /* what each of a sample's values is */
    uint8_t block_value;                 /* which is the block's address, or RECORD_MAX_VALUES */
    struct call_event blank_event;       /* what all its samples have in common */
};

struct process {
    int32_t pid;       /* UNKNOWN_PID in text without that column */
    int32_t first_tid; /* the thread that `name` belongs to */
    const char *name;
    uint64_t rss, first_rss; /* both 0 once it has ended */
    uint64_t extent;         /* its last reading, or 0 */
    bool has_forked;
    bool began_in_trace; /* its program did, so it has no older blocks */
};

struct replay {
    struct replay_options options;
    struct trace_facts trace;
    struct warnings warnings;
    nanoseconds now; /* since the first event; at the end, the end of the window */
    bool is_past_window;
    bool saw_start;        /* of a program: the trace has an exec */
    int32_t first_pid;     /* the process that the trace tells of first, which is its target */
    bool saw_exit;         /* of that one's first thread */
    bool target_has_ended; /* the recorder says so */
    uint32_t target_status;
    const char *other_allocator; /* the module of one that is not glibc's, or NULL */
    bool has_other_release;      /* the heap has a releasing function that glibc lacks */

    int32_t last_free_pid; /* and where its probe was, or 0: that tells whose `free` is traced */
    uint64_t last_free_probe;

    /* For the observer: the event being handled. `sample` is NULL between events. */
    const struct record *sample;
    uint64_t position;

    struct modules modules;
    struct stacks stacks;
    struct backtracer backtracer;

    ARRAY(struct binding) bindings; /* by event type */
    struct string_set functions;
    ARRAY(struct resource *) resources;
    struct resource *heap;   /* NULL if it is not traced */
    struct resource *chosen; /* set when replay_run succeeds */
    bool choice_is_open;     /* `chosen` is just the first of several */
    bool is_silent;          /* replay_run failed because no probe fired */

    struct number_set pids;
    ARRAY(struct process) processes;
    struct string_set names;
    unsigned gaps; /* a bit for each enum gap, and bit GAP_COUNT for those of a later release */
    struct history marks; /* `blocks` is their count so far */
    /* Summed over the living processes; empty unless the recorder read it. `blocks` is the sum of
     * their first readings. */
    struct history rss;
    struct holding total_rss;
    double extent_growth;     /* since each process's first reading; only sampled traces have any */
    struct sampling sampling; /* of the heap */
    bool has_late_sampling;   /* it was told after blocks had been booked without it */
    struct observation observation; /* it follows the last event */
};

void replay_deinit(struct replay *replay);

/* Of the whole trace, whatever the window. */
static inline nanoseconds replay_duration(const struct replay *replay)
{
    return replay->trace.last_time - replay->trace.first_time;
}

/* NULL if the trace does not name it. */
const struct process *replay_find_process(const struct replay *replay, int32_t pid);

/* How many of the lost events may have been releases of the chosen resource. */
uint64_t replay_lost_releases(const struct replay *replay);
