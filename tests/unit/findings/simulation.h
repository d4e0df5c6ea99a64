/* Plays a made-up program through the ledger and the findings as a trace would: at several lengths
 * and rates, alone and among other work, and with idle time at either end. */
#pragma once

#include "base/span.h"
#include "findings/gather.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SUBJECT, /* the sites that every run has */
    OTHER_SUBJECT,
    BACKGROUND,
    SITE_COUNT,
    DEFAULT_SEEDS = 4,
};

#define NEVER 2.0 /* a life in shares of the run, which lasts from 0 to 1 */

struct action {
    double time;
    uint32_t order, site;
    uint64_t address, size; /* a size of 0 frees; a live address is resized */
    uint64_t chunk;         /* of an older block that is freed, if the trace shows it */
    int32_t pid;
};

struct planted_leak {
    const char *name;
    double growth;
};

struct run {
    uint64_t seed;
    size_t count; /* about how many blocks the shape should have */
    double seconds;
    double growth; /* set by a leak: bytes for the whole run at its pace, or 0 if it has no pace */
    double period; /* as a share of the run; 0 if it is not checked, NAN if there is none */
    struct planted_leak leaks[2]; /* for a run that is judged by its findings: the fastest first */
    ARRAY(struct action) actions;
    struct replay replay;
};

static inline double uniform(struct run *run, double low, double high)
{
    return low + (high - low) * (double)random_below(&run->seed, 1 << 20) / (1 << 20);
}

static inline double exponential(struct run *run, double mean)
{
    return -mean * log(1 - uniform(run, 0, 1));
}

/* The site of a stack such as "lose serve+8 main": innermost first, each with any offset. */
static inline uint32_t site_at(struct run *run, const char *calls)
{
    struct stacks *stacks = &run->replay.stacks;
    AUTO_FREE ARRAY(frame_id) frames = {0};
    for (struct span rest = span_of(calls); !span_is_empty(rest);) {
        struct span call = span_take_until(&rest, ' ');
        struct frame frame = {.offset = hash_bytes(call.at, span_length(call)) % UINT32_MAX,
                              .module = NO_MODULE,
                              .is_from_text = true};
        struct span name = span_take_until(&call, '+');
        frame.function = stacks_keep_name(stacks, name.at, span_length(name));
        ARRAY_PUSH(&frames, stacks_intern_frame(stacks, &frame));
    }
    return stacks_intern(stacks, (struct stack){frames.items, frames.count, STACK_END_COMPLETE});
}

/* Returns NULL if the run is over by then. */
static inline struct action *act(struct run *run, double time, uint32_t site, uint64_t address,
                                 uint64_t size)
{
    if (time > 1)
        return NULL;
    return ARRAY_PUSH(&run->actions, (struct action){time, (uint32_t)run->actions.count, site,
                                                     address, size, .pid = 1});
}

static inline uint64_t live_at(struct run *run, uint32_t site, double birth, double life,
                               uint64_t size)
{
    uint64_t address = 16 * (run->actions.count + 1);
    act(run, birth, site, address, size);
    act(run, birth + life, site, address, 0);
    return address;
}

enum {
    LEAK = 1 << VERDICT_LEAK,
    BOUNDED = 1 << VERDICT_BOUNDED,
    ONE_OFF = 1 << VERDICT_ONE_OFF,
    UNDECIDED = 1 << VERDICT_UNDECIDED,
};

struct family {
    const char *name;
    void (*make)(struct run *run);
    unsigned allowed;
    bool needs_company; /* only other work can show that the program went on without it */
};

struct setting {
    size_t count;
    double seconds;
    bool has_company;
    double idle_before, idle_after; /* in lengths of the run; a stray event lies beyond each */
    uint64_t seed;
};

static inline int compare_actions(const void *left, const void *right)
{
    const struct action *a = left;
    const struct action *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static inline void surround(struct run *run, const struct setting *setting)
{
    size_t count = setting->has_company ? 400 : 0;
    for (size_t i = 0; i < count; i++)
        live_at(run, BACKGROUND, ((double)i + uniform(run, 0, 1)) / (double)count, 0, 32);
    double strays[] = {-setting->idle_before, 1 + setting->idle_after};
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        if (strays[i] < 0 || strays[i] > 1)
            ARRAY_PUSH(&run->actions,
                       (struct action){strays[i], 0, BACKGROUND, 3 + 16 * i, 32, .pid = 1});
    ARRAY_SORT(&run->actions, compare_actions);
}

static inline void perform(struct ledger *ledger, const struct action *action, nanoseconds time,
                           uint64_t position)
{
    struct heap *heap = ledger_heap(ledger, action->pid);
    struct block block = {action->address, action->size, time, position, action->site, 1};
    struct block *found = heap_find(heap, action->address);
    struct block old = found ? heap_remove(heap, found) : (struct block){0};
    if (action->size > 0)
        activity_note(&ledger->activity, time);

    if (action->size > 0 && found)
        ledger_resize(ledger, heap, &old, block);
    else if (action->size > 0)
        ledger_allocate(ledger, heap, block);
    else if (found)
        ledger_book_free(ledger, heap, &old, time);
    else
        ledger_book_unknown_free(
            ledger, heap, (struct unknown_free){action->address, action->chunk, .time = time});
}

static inline void start_replay(struct replay *replay)
{
    *replay = (struct replay){.trace = {.has_times = true}};
    backtracer_init(&replay->backtracer, &replay->modules, &replay->stacks);
    replay->chosen = *ARRAY_PUSH(&replay->resources, must_alloc(1, sizeof *replay->chosen));
    replay->chosen->kind.has_sizes = true;
    for (uint64_t site = 0; site < SITE_COUNT; site++) {
        struct frame frame = {.offset = site, .module = NO_MODULE, .is_from_text = true};
        frame_id id = stacks_intern_frame(&replay->stacks, &frame);
        stacks_intern(&replay->stacks, (struct stack){&id, 1, STACK_END_COMPLETE});
    }
}

static inline void play(struct run *run)
{
    struct replay *replay = &run->replay;
    for (size_t i = 0; i < run->actions.count; i++) {
        const struct action *action = &run->actions.items[i];
        double since_start = action->time - run->actions.items[0].time;
        replay->now = (nanoseconds)(since_start * run->seconds * SECOND);
        perform(&replay->chosen->ledger, action, replay->now, i + 1);
    }
    ledger_finish(&replay->chosen->ledger);
}

static inline bool is_near(double value, double expected, double share)
{
    if (isnan(expected))
        return isnan(value);
    return expected == 0 || fabs(value - expected) <= share * expected;
}

typedef bool check_function(const struct family *family, const struct run *run,
                            const struct findings *findings);

static inline bool passes(const struct family *family, const struct setting *setting,
                          check_function *check)
{
    struct run run = {setting->seed * 7919 + setting->count, setting->count,
                      .seconds = setting->seconds};
    start_replay(&run.replay);
    family->make(&run);
    surround(&run, setting);
    play(&run);
    struct findings findings;
    findings_gather(&findings, &run.replay, &(struct findings_options){0});
    bool is_right = check(family, &run, &findings);
    if (!is_right)
        print_error("    in %s: count %zu, %g s, company %d, idle %g %g, seed %d\n", family->name,
                    setting->count, setting->seconds, setting->has_company, setting->idle_before,
                    setting->idle_after, (int)setting->seed);
    findings_deinit(&findings);
    replay_deinit(&run.replay);
    ARRAY_FREE(&run.actions);
    return is_right;
}

/* For each duration. A value that is no number must not pass for a run of no seeds. */
static inline uint64_t seed_count(void)
{
    const char *text = getenv("PERF_LEAK_SEEDS");
    if (!text)
        return DEFAULT_SEEDS;
    char *end;
    long count = strtol(text, &end, 10);
    if (count < 1 || *end != '\0')
        fail_msg("PERF_LEAK_SEEDS must be a positive number, not `%s`", text);
    return (uint64_t)count;
}

static inline size_t count_wrong_runs(const struct family *family, double fewest_seconds,
                                      check_function *check)
{
    static const size_t counts[] = {60, 300, 1500};
    static const double idle[][2] = {{0, 0}, {5, 0}, {0, 40}, {0.3, 0.5}};
    const double seconds[] = {fewest_seconds, 30, 7200};
    size_t wrong = 0;
    for (uint64_t seed = 0; seed < seed_count() * COUNT_OF(seconds); seed++)
        for (size_t count = 0; count < COUNT_OF(counts); count++)
            for (size_t i = 0; i < 2 * COUNT_OF(idle); i++) {
                struct setting setting = {counts[count],  seconds[seed % COUNT_OF(seconds)],
                                          i % 2,          idle[i / 2][0],
                                          idle[i / 2][1], seed};
                bool is_due = (i / 2 + seed + count) % 2 == 0; /* idle times take turns */
                if (is_due && (setting.has_company || !family->needs_company))
                    wrong += !passes(family, &setting, check);
            }
    return wrong;
}

#define FAMILY(shape, ...)                                                          \
    {                                                                               \
        .name = #shape, .test_func = test_family, .initial_state = &(struct family) \
        {                                                                           \
#shape, shape, __VA_ARGS__                                              \
        }                                                                           \
    }
