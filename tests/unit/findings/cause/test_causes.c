/* Seeded families in which no one stack tells the story, each beside its innocent twin. A function
 * whose name begins with "innocent" must be in no leak. */
#include "base/text.h"
#include "findings/simulation.h"

#define STACK(...)                                        \
    ({                                                    \
        AUTO_FREE char *text_ = must_format(__VA_ARGS__); \
        site_at(run, text_);                              \
    })

static double share(size_t i, size_t count)
{
    return (double)i / (double)count;
}

static double microseconds(const struct run *run, double count)
{
    return count / 1e6 / run->seconds;
}

static void keep_at(struct run *run, uint32_t site, size_t count, double from, double to,
                    uint64_t size)
{
    for (size_t i = 0; i < count; i++)
        live_at(run, site, from + (to - from) * share(i, count), NEVER, size);
}

static void plant(struct run *run, const char *name, double growth)
{
    run->leaks[run->leaks[0].name != NULL] = (struct planted_leak){name, growth};
}

/* No two numbers have the same stack. */
static uint32_t own_path(struct run *run, const char *innermost, size_t number)
{
    AUTO_FREE char *calls = must_strdup(innermost);
    for (int bit = 12; bit-- > 0;)
        must_append(&calls, " ", "%s", number >> bit & 1 ? "left" : "right");
    return STACK("%s main", calls);
}

static void a_stack_for_each_block(struct run *run)
{
    for (size_t i = 0; i < run->count; i++)
        live_at(run, own_path(run, "lose", i), share(i, run->count), NEVER, 64);
    plant(run, "lose", 64 * (double)run->count);
}

static void a_stack_and_a_size_for_each_block(struct run *run)
{
    size_t count = MAX(run->count, 200);
    for (size_t i = 0; i < count; i++)
        live_at(run, own_path(run, "lose", i), share(i, count), NEVER,
                100 + random_below(&run->seed, 201));
    plant(run, "lose", 200 * (double)count);
}

static void a_stack_for_each_block_after_start_up(struct run *run)
{
    keep_at(run, STACK("lose innocent_start main"), 3 * run->count, 0, 0.01, 64);
    a_stack_for_each_block(run);
}

static void a_stack_for_each_entry_of_a_ring(struct run *run)
{
    double life = uniform(run, 0.05, 0.7);
    for (size_t i = 0; i < run->count; i++)
        live_at(run, own_path(run, "remember", i), share(i, run->count), life, 64);
}

static void a_stack_for_each_entry_of_a_cache_that_fills(struct run *run)
{
    double full = uniform(run, 0.05, 0.7);
    for (size_t i = 0; i < run->count; i++)
        live_at(run, own_path(run, "remember", i), full * share(i, run->count), NEVER, 64);
}

static void a_stack_for_each_piece_of_garbage(struct run *run)
{
    double period = 1 / uniform(run, 1.2, 12);
    for (size_t i = 0; i < run->count; i++) {
        double birth = share(i, run->count);
        live_at(run, own_path(run, "make", i), birth, period - fmod(birth, period), 64);
    }
}

static void recursion_of_random_depth(struct run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        AUTO_FREE char *calls = must_strdup("lose");
        for (int depth = (int)exponential(run, 12); depth >= 0; depth--)
            must_append(&calls, " ", "descend");
        live_at(run, STACK("%s main", calls), share(i, run->count), NEVER, 48);
    }
    plant(run, "lose", 48 * (double)run->count);
}

static void many_functions_that_each_lose_a_little(struct run *run)
{
    size_t count = MAX(run->count, 200);
    for (size_t i = 0; i < count; i++)
        live_at(run, STACK("new_%d parse main", (int)random_below(&run->seed, count / 3)),
                share(i, count), NEVER, 80);
    plant(run, "parse", 80 * (double)count);
}

static void many_functions_that_each_run_once(struct run *run)
{
    for (size_t i = 0; i < run->count; i++)
        live_at(run, STACK("load_%zu require main", i), share(i, run->count), NEVER, 80);
}

static void steps_from_a_duplicated_call(struct run *run)
{
    size_t steps = 5 + random_below(&run->seed, 3);
    size_t each = run->count / steps;
    bool is_peeled = random_below(&run->seed, 2);
    for (size_t i = 0; i < steps; i++)
        keep_at(run, STACK("lose+%zu main", is_peeled ? i == 0 : i % 2), each, share(i, steps),
                share(i, steps) + 0.002, 4096);
    plant(run, "lose", 4096 * (double)(each * steps));
}

static void a_stack_that_a_jit_changes(struct run *run)
{
    double changes[] = {uniform(run, 0.02, 0.5), uniform(run, 0.5, 0.98)};
    for (size_t i = 0; i < run->count; i++) {
        double time = share(i, run->count);
        live_at(run,
                STACK("new_buffer call tier%d main", (time > changes[0]) + (time > changes[1])),
                time, NEVER, 16384);
    }
    plant(run, "new_buffer", 16384 * (double)run->count);
}

static void a_ring_whose_stack_a_jit_changes(struct run *run)
{
    double change = uniform(run, 0.6, 0.8);
    for (size_t i = 0; i < run->count; i++) {
        double time = share(i, run->count);
        live_at(run, STACK("new_buffer call tier%d main", time > change), time, 0.45, 16384);
    }
}

static void a_leak_and_a_cache_from_one_constructor(struct run *run)
{
    keep_at(run, STACK("make lose main"), run->count, 0, 1, 64);
    keep_at(run, STACK("make innocent_cache main"), run->count / 2, 0, uniform(run, 0.1, 0.6), 64);
    plant(run, "make", 64 * (double)run->count);
}

static void garbage_of_two_sizes(struct run *run)
{
    double period = 1 / uniform(run, 1.3, 6);
    uint32_t site = STACK("new_string eval main");
    for (size_t i = 0; i < 4 * run->count; i++) {
        double birth = share(i, 4 * run->count);
        live_at(run, site, birth, period - fmod(birth, period), i % 2 ? 1001 : 2005);
    }
}

static void a_leak_among_garbage(struct run *run)
{
    run->count = MAX(run->count, 200);
    garbage_of_two_sizes(run);
    keep_at(run, STACK("new_string eval main"), run->count, 0, 1, 1005);
    plant(run, "new_string", 1005 * (double)run->count);
}

static void a_leak_of_many_sizes_among_garbage(struct run *run)
{
    run->count = MAX(run->count, 300);
    garbage_of_two_sizes(run);
    for (size_t i = 0; i < run->count; i++)
        live_at(run, STACK("new_string eval main"), share(i, run->count), NEVER,
                300 + random_below(&run->seed, 51));
    plant(run, "new_string", 325 * (double)run->count);
}

static void garbage_that_one_sweep_has_begun_on(struct run *run)
{
    run->seconds = fmin(run->seconds, 30);
    double sweep = uniform(run, 0.1, 0.5);
    size_t count = MAX(run->count, 300);
    for (size_t i = 0; i < count; i++) {
        double birth = share(i, count);
        bool is_swept = birth < sweep && birth > 0.6 * sweep;
        live_at(run, STACK("new_string eval main"), birth, is_swept ? sweep - birth : NEVER, 2005);
    }
}

static void a_cache_of_many_sizes_that_evicts_at_random(struct run *run)
{
    size_t count = MAX(run->count, 600);
    for (size_t i = 0; i < count; i++)
        live_at(run, STACK("remember main"), share(i, count), exponential(run, 0.08),
                100 + random_below(&run->seed, 40));
}

static void one_operation(struct run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        double time = (double)i / (double)run->count + uniform(run, 0, 0.3 / (double)run->count);
        const char *callers = i % 3 ? "on_login main" : "on_resume main";
        live_at(run, STACK("new_session open_session %s", callers), time, NEVER, 56);
        live_at(run, STACK("copy set_user open_session+1 %s", callers), time + microseconds(run, 5),
                NEVER, 41);
        live_at(run, STACK("open_session+2 %s", callers), time + microseconds(run, 10), NEVER, 512);
    }
    plant(run, "open_session", 609 * (double)run->count);
}

static void two_leaks_in_one_loop(struct run *run)
{
    static const char *const loops[] = {"main", "event_loop main", "Server::run start main"};
    const char *loop = loops[random_below(&run->seed, COUNT_OF(loops))];
    keep_at(run, STACK("on_read %s", loop), run->count, 0, 1, 300);
    keep_at(run, STACK("on_timer %s", loop), run->count, 0, 1, 100);
    plant(run, "on_read", 300 * (double)run->count);
    plant(run, "on_timer", 100 * (double)run->count);
}

/* The loop's name gives nothing away, and the program is never idle. */
static void two_kinds_of_request(struct run *run)
{
    double reads = 0;
    size_t count = 2 * MAX(run->count, 300);
    run->seconds = random_below(&run->seed, 2) ? run->seconds : 0.0008 * (double)count + 0.2;
    for (size_t i = 0; i < count; i++) {
        bool is_read = random_below(&run->seed, 5) < 3;
        reads += is_read;
        live_at(run, STACK("%s pump main", is_read ? "on_read" : "on_write"), share(i, count),
                NEVER, is_read ? 300 : 100);
    }
    plant(run, "on_read", 300 * reads);
    plant(run, "on_write", 100 * ((double)count - reads));
}

static void two_timers(struct run *run)
{
    size_t slower = (size_t)(uniform(run, 0.53, 0.64) * (double)run->count);
    keep_at(run, STACK("on_fast pump main"), run->count, 0, 1, 300);
    keep_at(run, STACK("on_slow pump main"), slower, 0, 1, 100);
    plant(run, "on_fast", 300 * (double)run->count);
    plant(run, "on_slow", 100 * (double)slower);
}

/* Returns its address. A size of 0 is one that the trace does not show. */
static uint64_t free_older(struct run *run, double time, uint64_t size, int32_t pid)
{
    uint64_t address = 16 * run->actions.count + 8;
    struct action *action = act(run, time, SUBJECT, address, 0);
    action->chunk = size > 0 ? chunk_of_request(size) : 0;
    action->pid = pid;
    return address;
}

/* With sizes, addresses or both to go by. */
static void a_full_ring(struct run *run)
{
    uint64_t clues = random_below(&run->seed, 3);
    for (size_t i = 0; i < run->count; i++) {
        double time = share(i, run->count);
        for (uint64_t size = 48; size <= 1000; size += 952) {
            uint64_t vacated = free_older(run, time, clues == 0 ? 0 : size, 1);
            act(run, time, STACK("innocent_ring+%d main", (int)size), vacated + (clues == 1), size);
        }
    }
}

static void a_leak_beside_a_full_ring(struct run *run)
{
    uint64_t size = random_below(&run->seed, 2) ? 11 : 5000;
    a_full_ring(run);
    keep_at(run, STACK("lose main"), run->count, 0, 1, size);
    plant(run, "lose", (double)(size * run->count));
}

static void a_full_ring_of_many_sizes(struct run *run)
{
    size_t count = MAX(run->count, 300);
    for (size_t i = 0; i < count; i++) {
        free_older(run, share(i, count), 100 + random_below(&run->seed, 2000), 1);
        live_at(run, STACK("innocent_ring main"), share(i, count), NEVER,
                100 + random_below(&run->seed, 2000));
    }
}

static void small_blocks_that_give_way_to_large_ones(struct run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        for (int k = 0; k < 4; k++)
            free_older(run, share(i, run->count), 1000, 1);
        live_at(run, STACK("innocent_merge main"), share(i, run->count), NEVER, 4000);
    }
}

static void a_leak_beside_fragmentation(struct run *run)
{
    small_blocks_that_give_way_to_large_ones(run);
    keep_at(run, STACK("lose main"), run->count, 0, 1, 24);
    plant(run, "lose", 24 * (double)run->count);
}

/* As many are freed, but they are far smaller, or another process's, or all go at once. */
static void a_leak_beside_older_frees(struct run *run)
{
    uint64_t kind = random_below(&run->seed, 3);
    for (size_t i = 0; i < run->count; i++)
        free_older(run, kind == 2 ? 0.1 : share(i, run->count), kind == 0 ? 64 : 1000,
                   kind == 1 ? 2 + (int32_t)i : 1);
    keep_at(run, STACK("lose main"), run->count, 0, 1, 1000);
    plant(run, "lose", 1000 * (double)run->count);
}

static void two_entries_for_each_that_is_evicted(struct run *run)
{
    for (size_t i = 0; i < run->count; i += 2)
        free_older(run, share(i, run->count), 1000, 1);
    keep_at(run, STACK("lose main"), run->count, 0, 1, 1000);
    plant(run, "lose", 500 * (double)run->count);
}

/* The work before and after it frees what it allocates. */
static void one_burst_in_an_idle_process(struct run *run)
{
    size_t count = random_below(&run->seed, 2) ? 10 : run->count;
    keep_at(run, STACK("load main"), count, 0.5, 0.5 + microseconds(run, 4 * (double)count), 8);
    free_older(run, 0, 0, 1);
    free_older(run, 1, 0, 1);
}

static void a_few_blocks_while_warming_up(struct run *run)
{
    run->seconds = 1.7;
    for (size_t i = 0; i < 8; i++)
        live_at(run, STACK("compile main"), uniform(run, 0, 1), NEVER, 32768);
}

static void a_rare_large_leak(struct run *run)
{
    run->seconds = fmin(run->seconds, 30);
    double period = uniform(run, 0.4, 0.9);
    free_older(run, 0, 0, 1);
    double first = uniform(run, 0, period);
    for (int i = 0; i < 3; i++)
        keep_at(run, STACK("load_plugin main"), 16, first + i * period,
                first + i * period + microseconds(run, 100), 65536);
}

static void a_vector_that_doubles_seldom(struct run *run)
{
    run->seconds = fmin(run->seconds, 30);
    double time = uniform(run, 0.2, 0.9);
    free_older(run, time, 1 << 20, 1);
    for (int i = 0; i < 3; i++) {
        double birth = ldexp(time, i);
        live_at(run, STACK("push_back main"), birth, birth + microseconds(run, 500),
                2U << (20 + i));
    }
}

static bool has_innocent_member(const struct findings *findings, const struct finding *finding)
{
    AUTO_FREE location_array locations = {0};
    for (size_t i = 0; i < finding->member_count; i++)
        symbolize_stack(findings->symbolizer, finding->members[i]->stack, &locations);
    ARRAY_FOR_EACH(location, &locations)
        if (location->function && starts_with(location->function, "innocent"))
            return true;
    return false;
}

static bool is_planted(const struct findings *findings, const struct run *run, size_t rank)
{
    const struct finding *finding = &findings->list.items[rank];
    CLEANUP(site_description_deinit) struct site_description description;
    findings_describe_shared(findings, finding, &description);
    const char *name = description.locations.count > 0
                           ? description.locations.items[description.owner].function ?: ""
                           : "";
    double growth = finding->bytes_per_second * run->seconds;
    bool is_right = rank < COUNT_OF(run->leaks) && run->leaks[rank].name &&
                    strcmp(name, run->leaks[rank].name) == 0 &&
                    is_near(growth, run->leaks[rank].growth, 0.15) &&
                    !has_innocent_member(findings, finding);
    if (!is_right)
        print_error("leak %zu is in `%s`, with %g B from %zu sites\n", rank + 1, name, growth,
                    finding->member_count);
    return is_right;
}

/* The planted leaks and no others. Where only `undecided` is allowed, it must lead as a suspect. */
static bool are_found_rightly(const struct family *family, const struct run *run,
                              const struct findings *findings)
{
    size_t leaks = findings->growth.findings[VERDICT_LEAK];
    bool is_right = leaks == (size_t)(run->leaks[0].name != NULL) + (run->leaks[1].name != NULL);
    for (size_t rank = 0; rank < leaks; rank++)
        is_right &= is_planted(findings, run, rank);
    struct holding held = {0};
    ARRAY_FOR_EACH(finding, &findings->list)
        held = holding_plus(held, finding->held);
    assert_memory_equal(&held, &findings->totals.held, sizeof held);

    const struct finding *first = findings->list.items;
    if (findings->list.count == 0)
        return is_right;
    is_right &= (family->allowed >> first->verdict & 1) &&
                (family->allowed != UNDECIDED || first->is_suspect);
    if (!is_right)
        print_error("%zu leaks, and the first finding is %s\n", leaks,
                    reason_name(first->judgement.reason));
    return is_right;
}

static void test_family(void **state)
{
    assert_int_equal(count_wrong_runs(*state, 3, are_found_rightly), 0);
}

#define NO_LEAK (BOUNDED | ONE_OFF | UNDECIDED)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAMILY(a_stack_for_each_block, LEAK, false),
        FAMILY(a_stack_and_a_size_for_each_block, LEAK, false),
        FAMILY(a_stack_for_each_block_after_start_up, LEAK, false),
        FAMILY(a_stack_for_each_entry_of_a_ring, NO_LEAK, false),
        FAMILY(a_stack_for_each_entry_of_a_cache_that_fills, NO_LEAK, true),
        FAMILY(a_stack_for_each_piece_of_garbage, NO_LEAK, false),
        FAMILY(recursion_of_random_depth, LEAK, false),
        FAMILY(many_functions_that_each_lose_a_little, LEAK, false),
        FAMILY(many_functions_that_each_run_once, NO_LEAK, false),
        FAMILY(steps_from_a_duplicated_call, LEAK, false),
        FAMILY(a_stack_that_a_jit_changes, LEAK, false),
        FAMILY(a_ring_whose_stack_a_jit_changes, NO_LEAK, false),
        FAMILY(a_leak_and_a_cache_from_one_constructor, LEAK, false),
        FAMILY(a_leak_among_garbage, LEAK, false),
        FAMILY(a_leak_of_many_sizes_among_garbage, LEAK, false),
        FAMILY(garbage_of_two_sizes, NO_LEAK, false),
        FAMILY(garbage_that_one_sweep_has_begun_on, UNDECIDED, false),
        FAMILY(a_cache_of_many_sizes_that_evicts_at_random, NO_LEAK, false),
        FAMILY(one_operation, LEAK, false),
        FAMILY(two_leaks_in_one_loop, LEAK, false),
        FAMILY(two_kinds_of_request, LEAK, false),
        FAMILY(two_timers, LEAK, false),
        FAMILY(a_leak_beside_a_full_ring, LEAK, false),
        FAMILY(a_leak_beside_fragmentation, LEAK, false),
        FAMILY(a_leak_beside_older_frees, LEAK, false),
        FAMILY(two_entries_for_each_that_is_evicted, LEAK, false),
        FAMILY(a_full_ring, UNDECIDED, false),
        FAMILY(a_full_ring_of_many_sizes, UNDECIDED, false),
        FAMILY(small_blocks_that_give_way_to_large_ones, UNDECIDED, false),
        FAMILY(one_burst_in_an_idle_process, NO_LEAK, false),
        FAMILY(a_few_blocks_while_warming_up, NO_LEAK, false),
        FAMILY(a_rare_large_leak, UNDECIDED, true),
        FAMILY(a_vector_that_doubles_seldom, UNDECIDED, true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
