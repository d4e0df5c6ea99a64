/* Seeded families of shapes, each at several lengths and rates, alone and among other work, and
 * with idle time at either end. They go through the ledger and the findings as a trace would. */
#include "findings/simulation.h"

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

/* A site that holds nothing has no verdict, which suits any shape but a leak. */
static bool is_judged_rightly(const struct family *family, const struct run *run,
                              const struct findings *findings)
{
    ARRAY_FOR_EACH(row, &findings->sites) {
        if (row->stack != (stack_id)SUBJECT)
            continue;
        bool is_right = (family->allowed >> row->verdict & 1) &&
                        is_near(row->bytes_per_second * run->seconds, run->growth, 0.15) &&
                        is_near(row->period / run->seconds, run->period, 0.03) &&
                        (row->verdict != VERDICT_LEAK || row == findings->sites.items);
        if (!is_right)
            print_error("%s, %g B and period %g for %g and %g\n",
                        reason_name(row->judgement.reason), row->bytes_per_second * run->seconds,
                        row->period / run->seconds, run->growth, run->period);
        return is_right;
    }
    return family->allowed != LEAK;
}

static void test_family(void **state)
{
    assert_int_equal(count_wrong_runs(*state, 0.8, is_judged_rightly), 0);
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
