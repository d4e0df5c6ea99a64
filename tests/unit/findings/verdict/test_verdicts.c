/* Seeded families of shapes, each at several lengths and rates, alone and among other work, and
 * with idle time at either end. They go through the ledger and the findings as a trace would. */
#include "findings/gather.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>

enum {
    SUBJECT, /* the sites */
    OTHER_SUBJECT,
    BACKGROUND,
    SITE_COUNT,
    SEEDS = 4,
};

#define NEVER 2.0 /* a life in shares of the run, which lasts from 0 to 1 */

struct action {
    double time;
    uint32_t order, site;
    uint64_t address, size; /* a size of 0 frees; a live address is resized */
};

struct run {
    uint64_t seed;
    size_t count;  /* about how many blocks the shape should have */
    double growth; /* set by a leak: bytes for the whole run at its pace, or 0 if it has no pace */
    double period; /* as a share of the run; 0 if it is not checked, NAN if there is none */
    ARRAY(struct action) actions;
};

static double uniform(struct run *run, double low, double high)
{
    return low + (high - low) * (double)random_below(&run->seed, 1 << 20) / (1 << 20);
}

static double exponential(struct run *run, double mean)
{
    return -mean * log(1 - uniform(run, 0, 1));
}

static void act(struct run *run, double time, uint32_t site, uint64_t address, uint64_t size)
{
    if (time <= 1)
        ARRAY_PUSH(&run->actions,
                   (struct action){time, (uint32_t)run->actions.count, site, address, size});
}

static uint64_t live_at(struct run *run, uint32_t site, double birth, double life, uint64_t size)
{
    uint64_t address = 16 * (run->actions.count + 1);
    act(run, birth, site, address, size);
    act(run, birth + life, site, address, 0);
    return address;
}

static void live(struct run *run, double birth, double life, uint64_t size)
{
    live_at(run, SUBJECT, birth, life, size);
}

/* Evenly from `from` to `to`. */
static void keep(struct run *run, size_t count, double from, double to, uint64_t size)
{
    for (size_t i = 0; i < count; i++)
        live(run, from + (to - from) * (double)i / (double)count, NEVER, size);
}

static void steady(struct run *run)
{
    keep(run, run->count, 0, 1, 52);
    run->growth = 52 * (double)run->count;
    run->period = 1 / (double)run->count;
}

static void at_random_times(struct run *run)
{
    for (size_t i = 0; i < run->count; i++)
        live(run, uniform(run, 0, 1), NEVER, 1 + (uint64_t)exponential(run, 300));
    run->period = NAN;
}

static void on_a_late_timer(struct run *run)
{
    for (size_t i = 0; i < run->count; i++)
        live(run, ((double)i + uniform(run, 0, 0.3)) / (double)run->count, NEVER, 52);
    run->growth = 52 * (double)run->count;
    run->period = 1 / (double)run->count;
}

static void one_in_a_hundred(struct run *run)
{
    size_t count = 100 * MAX(run->count / 8, 15);
    double life = uniform(run, 0.0001, 0.03);
    for (size_t i = 0; i < count; i++)
        live(run, (double)i / (double)count, i % 100 == 37 ? NEVER : uniform(run, 0, life), 64);
    run->growth = 64 * (double)count / 100;
    run->period = 100 / (double)count;
}

static void in_steps(struct run *run, size_t steps, double width)
{
    double period = 1 / (double)steps;
    double first = uniform(run, 0, period * (1 - width));
    size_t each = MAX(run->count / steps, 2);
    for (size_t i = 0; i < steps; i++)
        keep(run, each, first + (double)i * period, first + ((double)i + width) * period, 4096);
    run->growth = 4096 * (double)(each * steps);
    run->period = period;
}

static void bursts(struct run *run)
{
    in_steps(run, 8 + random_below(&run->seed, 30), uniform(run, 0.001, 0.2));
}

static void steps_with_long_rests(struct run *run)
{
    in_steps(run, 4 + random_below(&run->seed, 3), uniform(run, 0.001, 0.05));
}

static void starts_late(struct run *run)
{
    double start = uniform(run, 0.4, 0.85);
    keep(run, run->count, start, 1, 200);
    run->growth = 200 * (double)run->count / (1 - start);
}

static void after_start_up_at_the_same_site(struct run *run)
{
    keep(run, 3 * run->count, 0, 0.004, 8000);
    keep(run, run->count, 0.004, 1, 40);
    run->growth = 40 * (double)run->count;
}

static void growing_buffer(struct run *run)
{
    uint64_t size = random_below(&run->seed, 2) ? 16 : 1 << 20;
    uint64_t address = live_at(run, SUBJECT, 0, NEVER, size);
    for (size_t i = 1; i < run->count; i++)
        act(run, (double)i / (double)run->count, SUBJECT, address, size + 100 * i);
    run->growth = 100 * (double)run->count;
}

static void doubling_buffer(struct run *run)
{
    double last = uniform(run, 0.52, 0.96);
    uint64_t address = live_at(run, SUBJECT, 0, NEVER, 8);
    for (int i = 0; i <= 12; i++)
        act(run, ldexp(last, i - 12), SUBJECT, address, UINT64_C(16) << i);
}

static void buffer_that_doubles_by_copying(struct run *run)
{
    double last = uniform(run, 0.52, 0.96);
    for (int i = 0; i <= 12; i++) {
        double birth = ldexp(last, i - 12);
        live(run, birth, i < 12 ? birth + 1e-6 : NEVER, UINT64_C(16) << i);
    }
}

static void buffer_grown_from_two_sites(struct run *run)
{
    uint64_t address = live_at(run, SUBJECT, 0, NEVER, 2000);
    for (size_t i = 1; i <= run->count; i++)
        act(run, (double)i / (double)(run->count + 1),
            (run->count - i) % 2 ? OTHER_SUBJECT : SUBJECT, address, 2000 + 100 * i);
    run->growth = 100 * (double)run->count;
}

static void backlog(struct run *run)
{
    double lag = uniform(run, 0.5, 2);
    for (size_t i = 0; i < run->count; i++) {
        double birth = (double)i / (double)run->count;
        live(run, birth, birth * lag, 128);
    }
    run->growth = 128 * (double)run->count * lag / (1 + lag);
}

static void beside_a_collector(struct run *run)
{
    double period = 1 / uniform(run, 8, 20);
    for (size_t i = 0; i < 10 * run->count; i++) {
        double birth = (double)i / (double)(10 * run->count);
        live(run, birth, i % 10 == 0 ? NEVER : period - fmod(birth, period), 96);
    }
    run->growth = 96 * (double)run->count;
}

static void start_up(struct run *run)
{
    keep(run, run->count, 0, uniform(run, 0.0001, 0.08), 8192);
}

static void table_on_first_use(struct run *run)
{
    double start = uniform(run, 0.1, 0.8);
    keep(run, random_below(&run->seed, 2) ? 1 : run->count, start, start + 0.01, 1 << 20);
}

static void table_grown_once(struct run *run)
{
    uint64_t address = live_at(run, SUBJECT, 0.2, NEVER, 8);
    for (size_t i = 1; i < run->count; i++)
        act(run, 0.2 + 0.02 * (double)i / (double)run->count, SUBJECT, address, 4096 * i);
}

static void cache_that_fills(struct run *run)
{
    keep(run, run->count, 0, uniform(run, 0.15, 0.78), 1024);
}

static void cache_of_random_keys(struct run *run)
{
    double mean = uniform(run, 0.05, 0.2);
    for (size_t i = 0; i < MAX(run->count, 300); i++)
        live(run, exponential(run, mean), NEVER, 1024);
}

static void cache_that_evicts_the_oldest(struct run *run)
{
    double life = uniform(run, 0.02, 0.75);
    for (size_t i = 0; i < run->count; i++)
        live(run, (double)i / (double)run->count, life, 500 + random_below(&run->seed, 1000));
}

static void cache_that_evicts_at_random(struct run *run)
{
    enum {
        MOST_SLOTS = 500
    };
    size_t count = MAX(run->count, 200);
    size_t slots = (size_t)(uniform(run, 0.02, 0.25) * (double)MIN(count, 4 * MOST_SLOTS));
    uint64_t held[MOST_SLOTS] = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t *slot = &held[random_below(&run->seed, slots)];
        if (*slot)
            act(run, (double)i / (double)count, SUBJECT, *slot, 0);
        *slot = live_at(run, SUBJECT, (double)i / (double)count, NEVER, 700);
    }
}

static void queue(struct run *run)
{
    size_t count = 4 * run->count;
    double load = uniform(run, 0.3, 0.85);
    double birth = 0;
    double served = 0;
    while (birth < 1) {
        served = fmax(served, birth) + exponential(run, load / (double)count);
        live(run, birth, served - birth, 256);
        birth += exponential(run, 1 / (double)count);
    }
}

static void batch_for_a_collector(struct run *run)
{
    double usual = 1 / uniform(run, 2.5, 25);
    double collection = 0;
    for (size_t i = 0; i < 3 * run->count; i++) {
        double birth = (double)i / (double)(3 * run->count);
        while (collection <= birth)
            collection += usual * uniform(run, 0.85, 1.15);
        live(run, birth, collection - birth, 96);
    }
}

static void last_moments(struct run *run)
{
    keep(run, run->count, uniform(run, 0.94, 0.9999), 1, 65536);
}

static void start_up_and_last_moments(struct run *run)
{
    keep(run, run->count, 0, uniform(run, 0.01, 0.3), 512);
    keep(run, 1 + random_below(&run->seed, run->count), 0.99, 1, 512);
}

/* A full cache of which the trace saw none of the old entries being made. */
static void cache_attached_to_late(struct run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        act(run, (double)i / (double)run->count, SUBJECT, 16 * i + 1, 0);
        live(run, (double)i / (double)run->count, NEVER, 300);
    }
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

static int compare_actions(const void *left, const void *right)
{
    const struct action *a = left;
    const struct action *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static void surround(struct run *run, const struct setting *setting)
{
    size_t count = setting->has_company ? 400 : 0;
    for (size_t i = 0; i < count; i++)
        live_at(run, BACKGROUND, ((double)i + uniform(run, 0, 1)) / (double)count, 0, 32);
    double strays[] = {-setting->idle_before, 1 + setting->idle_after};
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        if (strays[i] < 0 || strays[i] > 1)
            ARRAY_PUSH(&run->actions, (struct action){strays[i], 0, BACKGROUND, 3 + 16 * i, 32});
    ARRAY_SORT(&run->actions, compare_actions);
}

static void perform(struct ledger *ledger, const struct action *action, nanoseconds time,
                    uint64_t position)
{
    struct heap *heap = ledger_heap(ledger, 1);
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
        ledger_book_unknown_free(ledger, heap, (struct unknown_free){action->address, .time = time});
}

static void play(const struct run *run, const struct setting *setting, struct replay *replay)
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
    for (size_t i = 0; i < run->actions.count; i++) {
        const struct action *action = &run->actions.items[i];
        double since_start = action->time - run->actions.items[0].time;
        replay->now = (nanoseconds)(since_start * setting->seconds * SECOND);
        perform(&replay->chosen->ledger, action, replay->now, i + 1);
    }
    ledger_finish(&replay->chosen->ledger);
}

static bool is_near(double value, double expected, double share)
{
    if (isnan(expected))
        return isnan(value);
    return expected == 0 || fabs(value - expected) <= share * expected;
}

/* A site that holds nothing has no verdict, which suits any shape but a leak. */
static bool is_judged_rightly(const struct family *family, const struct setting *setting)
{
    struct run run = {.seed = setting->seed * 7919 + setting->count, .count = setting->count};
    family->make(&run);
    surround(&run, setting);
    CLEANUP(replay_deinit) struct replay replay;
    play(&run, setting, &replay);
    ARRAY_FREE(&run.actions);
    CLEANUP(findings_deinit) struct findings findings;
    findings_gather(&findings, &replay, &(struct findings_options){0});

    ARRAY_FOR_EACH(row, &findings.sites) {
        if (row->stack != (stack_id)SUBJECT)
            continue;
        bool is_right = (family->allowed >> row->verdict & 1) &&
                        is_near(row->bytes_per_second * setting->seconds, run.growth, 0.15) &&
                        is_near(row->period / setting->seconds, run.period, 0.03) &&
                        (row->verdict != VERDICT_LEAK || row == findings.sites.items);
        if (!is_right)
            print_error("%s: %s, %g B and period %g for %g and %g; count %zu, %g s, company %d, "
                        "idle %g %g, seed %d\n",
                        family->name, reason_name(row->judgement.reason),
                        row->bytes_per_second * setting->seconds, row->period / setting->seconds,
                        run.growth, run.period, setting->count, setting->seconds,
                        setting->has_company, setting->idle_before, setting->idle_after,
                        (int)setting->seed);
        return is_right;
    }
    return family->allowed != LEAK;
}

static void test_family(void **state)
{
    static const size_t counts[] = {60, 300, 1500};
    static const double seconds[] = {0.8, 30, 7200};
    static const double idle[][2] = {{0, 0}, {5, 0}, {0, 40}, {0.3, 0.5}};
    const struct family *family = *state;
    size_t wrong = 0;
    for (uint64_t seed = 0; seed < SEEDS * COUNT_OF(seconds); seed++)
        for (size_t count = 0; count < COUNT_OF(counts); count++)
            for (size_t i = 0; i < 2 * COUNT_OF(idle); i++) {
                struct setting setting = {counts[count],  seconds[seed % COUNT_OF(seconds)],
                                          i % 2,          idle[i / 2][0],
                                          idle[i / 2][1], seed};
                bool is_due = (i / 2 + seed + count) % 2 == 0; /* idle times take turns */
                if (is_due && (setting.has_company || !family->needs_company))
                    wrong += !is_judged_rightly(family, &setting);
            }
    assert_int_equal(wrong, 0);
}

#define FAMILY(shape, ...)                                                          \
    {                                                                               \
        .name = #shape, .test_func = test_family, .initial_state = &(struct family) \
        {                                                                           \
#shape, shape, __VA_ARGS__                                              \
        }                                                                           \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAMILY(steady, LEAK, false),
        FAMILY(at_random_times, LEAK, false),
        FAMILY(on_a_late_timer, LEAK, false),
        FAMILY(one_in_a_hundred, LEAK, false),
        FAMILY(bursts, LEAK, false),
        FAMILY(steps_with_long_rests, LEAK, false),
        FAMILY(starts_late, LEAK, false),
        FAMILY(after_start_up_at_the_same_site, LEAK, false),
        FAMILY(growing_buffer, LEAK, false),
        FAMILY(doubling_buffer, LEAK, true),
        FAMILY(buffer_that_doubles_by_copying, LEAK, true),
        FAMILY(buffer_grown_from_two_sites, LEAK, false),
        FAMILY(backlog, LEAK, false),
        FAMILY(beside_a_collector, LEAK, false),
        FAMILY(start_up, ONE_OFF, true),
        FAMILY(table_on_first_use, ONE_OFF, true),
        FAMILY(table_grown_once, ONE_OFF, true),
        FAMILY(cache_that_fills, BOUNDED, true),
        FAMILY(cache_of_random_keys, BOUNDED, true),
        FAMILY(cache_that_evicts_the_oldest, BOUNDED, false),
        FAMILY(cache_that_evicts_at_random, BOUNDED, false),
        FAMILY(queue, BOUNDED, false),
        FAMILY(batch_for_a_collector, BOUNDED, false),
        FAMILY(last_moments, UNDECIDED, true),
        FAMILY(start_up_and_last_moments, UNDECIDED | ONE_OFF | BOUNDED, true),
        FAMILY(cache_attached_to_late, UNDECIDED, false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
