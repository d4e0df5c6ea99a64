/* Simulates allocators at work in several threads and processes, one event at a time. The
 * simulation knows what each call really did, and keeps that in a plain list. */
#include "heap/pairing.h"
#include "heap/rewind.h"
#include "unit.h"

enum {
    PROCESSES = 3,
    THREADS = 3,
    ADDRESSES = 40, /* few, so that they are reused at once */
    SITES = 5,
    INNER_SITE = SITES,
    MAX_BLOCKS = 4000,
    STEPS = 1500,
    RUNS = 300,
};

enum function {
    MALLOC,
    REALLOC,
    ALIGNED,
    FREE,
    NEVER_RETURNS,
    NEVER_ENTERED
};

enum use {
    VACANT,
    OWNED, /* by the program, which may free or resize it */
    BUSY   /* inside a call */
};

struct true_block {
    uint64_t address, size;
    uint32_t site, heap;
    const void *resizer; /* the thread that has it inside realloc */
};

struct truth {
    struct true_block blocks[MAX_BLOCKS];
    size_t count;
    struct totals totals;
};

struct thread {
    unsigned step; /* 0 between calls */
    enum function function;
    bool is_nested, fails;
    uint64_t old, size, result;
    uint32_t site;
};

struct process {
    uint32_t heap; /* differs for each process that has had the pid */
    enum use uses[ADDRESSES + 1];
    struct thread threads[THREADS];
};

struct world {
    uint64_t seed, position;
    bool realloc_nests; /* as on musl, where it calls malloc and free */
    uint32_t heaps;
    struct process processes[PROCESSES];
    struct truth truth, at_peak;
    struct ledger ledger;
    struct pairing pairing;

    struct process *process; /* whose turn it is */
    struct thread *thread;
};

static bool one_in(struct world *world, uint64_t count)
{
    return random_below(&world->seed, count) == 0;
}

static int32_t pid_of(const struct world *world)
{
    return 100 * (int32_t)(world->process - world->processes + 1);
}

static void emit(struct world *world, enum function function, enum phase phase, uint64_t address,
                 uint32_t site)
{
    static const enum role roles[] = {ROLE_ACQUIRE, ROLE_RESIZE,  ROLE_ACQUIRE,
                                      ROLE_RELEASE, ROLE_ACQUIRE, ROLE_ACQUIRE};
    world->position++;
    struct call_event event = {
        .role = roles[function],
        .phase = phase,
        .function = (uint16_t)function,
        .source = (uint16_t)(2 * function + phase),
        .pid = pid_of(world),
        .tid = pid_of(world) + (int32_t)(world->thread - world->process->threads),
        .site = site,
        .time = 1000 * world->position,
        .position = world->position,
        .operands = {[OPERAND_SIZE] = world->thread->size, [OPERAND_ELEMENTS] = 1},
    };
    event.operands[phase == PHASE_ENTRY ? OPERAND_HANDLE : OPERAND_RESULT] = address;
    pairing_handle(&world->pairing, &event);
}

/* 0 if there is none. */
static uint64_t pick_address(struct world *world, enum use use, enum use new_use)
{
    uint64_t start = random_below(&world->seed, ADDRESSES);
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        uint64_t address = 1 + (start + i) % ADDRESSES;
        if (world->process->uses[address] == use) {
            world->process->uses[address] = new_use;
            return address;
        }
    }
    return 0;
}

static struct true_block *find(struct world *world, uint64_t address, const void *resizer)
{
    for (size_t i = 0; i < world->truth.count; i++) {
        struct true_block *block = &world->truth.blocks[i];
        if (block->heap == world->process->heap && block->address == address &&
            block->resizer == resizer)
            return block;
    }
    return NULL;
}

static bool drop(struct truth *truth, struct true_block *block)
{
    if (!block)
        return false;
    truth->totals.held.bytes -= block->size;
    truth->totals.held.blocks--;
    *block = truth->blocks[--truth->count];
    return true;
}

static void count_release(struct world *world, uint64_t address, const void *resizer)
{
    if (drop(&world->truth, find(world, address, resizer)))
        world->truth.totals.frees++;
    else
        world->truth.totals.unknown_frees++;
}

static void count_block(struct world *world, uint32_t site)
{
    struct truth *truth = &world->truth;
    const struct thread *thread = world->thread;
    truth->totals.missed_frees += drop(truth, find(world, thread->result, NULL));
    truth->blocks[truth->count++] =
        (struct true_block){thread->result, thread->size, site, world->process->heap, NULL};
    truth->totals.held.bytes += thread->size;
    truth->totals.held.blocks++;
    truth->totals.allocations++;
}

static void begin_call(struct world *world, enum function function)
{
    struct thread *thread = world->thread;
    *thread = (struct thread){
        .step = 1,
        .function = function,
        .fails = one_in(world, 12),
        .size = 1 + random_below(&world->seed, 3000),
        .site = (uint32_t)random_below(&world->seed, SITES),
    };
    if (function == REALLOC && !one_in(world, 5))
        thread->old = pick_address(world, OWNED, BUSY);
    if (thread->old && one_in(world, 8))
        thread->size = 0;
    thread->is_nested =
        function != MALLOC && thread->size > 0 && (!thread->old || world->realloc_nests);
    struct true_block *old = thread->old ? find(world, thread->old, NULL) : NULL;
    if (old)
        old->resizer = thread;
    emit(world, function, PHASE_ENTRY, thread->old, 0);
}

/* The allocator's own work, which no event shows. The old address is free from here on. */
static void do_work(struct world *world)
{
    struct thread *thread = world->thread;
    bool is_in_place = thread->old && !thread->is_nested && one_in(world, 3);
    if (thread->size > 0 && !thread->fails)
        thread->result = is_in_place ? thread->old : pick_address(world, VACANT, BUSY);
    thread->fails = thread->size > 0 && thread->result == 0;
    if (thread->old && !thread->fails && !thread->is_nested && thread->result != thread->old) {
        if (thread->size == 0)
            emit(world, FREE, PHASE_ENTRY, thread->old, 0);
        world->process->uses[thread->old] = VACANT;
    }
    if (thread->is_nested)
        emit(world, MALLOC, PHASE_ENTRY, 0, 0);
}

static void return_from_inner_call(struct world *world)
{
    const struct thread *thread = world->thread;
    emit(world, MALLOC, PHASE_RETURN, thread->result, INNER_SITE);
    world->truth.totals.failed_allocations += thread->fails;
    if (thread->fails)
        return;
    count_block(world, INNER_SITE);
    if (thread->old) {
        emit(world, FREE, PHASE_ENTRY, thread->old, 0);
        world->process->uses[thread->old] = VACANT;
    }
}

static void end_call(struct world *world)
{
    struct thread *thread = world->thread;
    emit(world, thread->function, PHASE_RETURN, thread->result, thread->site);
    thread->step = 0;
    if (thread->fails) {
        world->truth.totals.failed_allocations += !thread->is_nested;
        struct true_block *old = find(world, thread->old, thread);
        if (old)
            old->resizer = NULL;
        world->process->uses[thread->old] = OWNED;
        return;
    }
    if (thread->old)
        count_release(world, thread->old, thread);
    if (thread->is_nested)
        find(world, thread->result, NULL)->site = thread->site;
    else if (thread->result)
        count_block(world, thread->site);
    world->process->uses[thread->result] = OWNED;
}

static bool is_quiet(const struct process *process)
{
    for (size_t i = 0; i < THREADS; i++)
        if (process->threads[i].step > 0)
            return false;
    return true;
}

static void replace_process(struct world *world, bool is_exec)
{
    struct process *process = world->process;
    nanoseconds now = 1000 * world->position;
    for (int32_t i = 0; i < THREADS; i++)
        pairing_end_thread(&world->pairing, pid_of(world) + i, ENDS_PLAINLY, now);
    if (!is_exec) {
        /* Its pid goes to a child, which may free what it inherited. */
        process->heap = ++world->heaps;
        ledger_end_process(&world->ledger, pid_of(world));
        ledger_start_process(&world->ledger, pid_of(world));
        return;
    }
    pairing_exec(&world->pairing, pid_of(world), now);
    for (uint64_t address = 1; address <= ADDRESSES; address++) {
        world->truth.totals.discarded_by_exec += drop(&world->truth, find(world, address, NULL));
        process->uses[address] = VACANT;
    }
}

static void do_something(struct world *world)
{
    uint64_t choice = random_below(&world->seed, 100);
    if (choice < 56) {
        begin_call(world, choice < 25 ? MALLOC : choice < 48 ? REALLOC : ALIGNED);
    } else if (choice < 88) {
        uint64_t address = pick_address(world, OWNED, VACANT);
        emit(world, FREE, PHASE_ENTRY, address, 0);
        if (address)
            count_release(world, address, NULL);
    } else if (choice < 90) {
        (void)pick_address(world, OWNED, VACANT); /* a free that the trace misses */
    } else if (choice < 93) {
        emit(world, NEVER_RETURNS, PHASE_ENTRY, 0, 0);
        world->truth.totals.unpaired_entries++;
    } else if (choice < 96) {
        emit(world, NEVER_ENTERED, PHASE_RETURN, 999, 0);
        world->truth.totals.unpaired_returns++;
    } else if (is_quiet(world->process)) {
        replace_process(world, choice < 98);
    }
}

static void take_turn(struct world *world, size_t process, size_t thread, bool may_begin)
{
    world->process = &world->processes[process];
    world->thread = &world->process->threads[thread];
    unsigned step = world->thread->step;
    world->thread->step += step > 0;
    if (step == 0 && may_begin)
        do_something(world);
    else if (step == 1)
        do_work(world);
    else if (step == 2 && world->thread->is_nested)
        return_from_inner_call(world);
    else if (step > 0)
        end_call(world);

    assert_int_equal(world->ledger.totals.held.bytes, world->truth.totals.held.bytes);
    assert_int_equal(world->ledger.totals.held.blocks, world->truth.totals.held.blocks);
    if (world->truth.totals.held.bytes > world->at_peak.totals.held.bytes) {
        world->at_peak.count = world->truth.count;
        world->at_peak.totals = world->truth.totals;
        memcpy(world->at_peak.blocks, world->truth.blocks,
               world->truth.count * sizeof(struct true_block));
    }
}

static struct world *simulate(uint64_t seed, bool realloc_nests)
{
    struct world *world = must_alloc(1, sizeof *world);
    world->seed = seed;
    world->realloc_nests = realloc_nests;
    world->ledger.rewind = rewind_create();
    world->pairing.ledger = &world->ledger;
    for (size_t i = 0; i < PROCESSES; i++) {
        world->process = &world->processes[i];
        world->process->heap = ++world->heaps;
        for (size_t j = 0; j < ADDRESSES / 4; j++)
            (void)pick_address(world, VACANT, OWNED); /* from before the trace */
    }
    for (size_t i = 0; i < STEPS; i++) {
        size_t process = random_below(&world->seed, PROCESSES);
        take_turn(world, process, random_below(&world->seed, THREADS), true);
    }
    for (size_t i = 0; i < 4 * PROCESSES * THREADS; i++)
        take_turn(world, i % PROCESSES, i / PROCESSES % THREADS, false);
    pairing_finish(&world->pairing, ENDS_PLAINLY, 1000 * world->position);
    return world;
}

static void destroy(struct world *world)
{
    pairing_deinit(&world->pairing);
    ledger_deinit(&world->ledger);
    free(world);
}

/* Takes each of the ledger's blocks out of the truth, and checks the sites' accounts. */
static void assert_same_blocks(const struct ledger *ledger, struct truth *truth, bool with_sites)
{
    struct holding by_site[SITES + 1] = {{0}};
    ARRAY_FOR_EACH(heap, &ledger->heaps) {
        HEAP_FOR_EACH_BLOCK(block, *heap) {
            struct true_block *match = NULL;
            for (struct true_block *at = truth->blocks; at < truth->blocks + truth->count; at++)
                if (at->address == block->address && at->size == block->size &&
                    (!with_sites || at->site == block->site))
                    match = at;
            assert_true(drop(truth, match));
            by_site[block->site].bytes += block->size;
            by_site[block->site].blocks++;
        }
    }
    assert_int_equal(truth->count, 0);
    for (size_t i = 0; i < ledger->sites.count; i++) {
        const struct site *site = &ledger->sites.items[i];
        assert_int_equal(site->held.bytes, by_site[i].bytes);
        assert_int_equal(site->held.blocks, by_site[i].blocks);
        assert_int_equal(history_held_at(&site->history, UINT64_MAX).bytes, by_site[i].bytes);
    }
}

TEST(the_ledger_agrees_with_what_happened)
{
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        struct world *world = simulate(seed, seed % 2);
        const struct totals *totals = &world->ledger.totals;
        const struct totals *expected = &world->truth.totals;
        assert_int_equal(totals->allocations, expected->allocations);
        assert_int_equal(totals->frees, expected->frees);
        assert_int_equal(totals->failed_allocations, expected->failed_allocations);
        assert_int_equal(totals->unknown_frees, expected->unknown_frees);
        assert_int_equal(totals->missed_frees, expected->missed_frees);
        assert_int_equal(totals->unpaired_entries, expected->unpaired_entries);
        assert_int_equal(totals->unpaired_returns, expected->unpaired_returns);
        assert_int_equal(totals->discarded_by_exec, expected->discarded_by_exec);
        assert_same_blocks(&world->ledger, &world->truth, true);
        destroy(world);
    }
}

TEST(rewinding_gives_the_blocks_of_the_peak)
{
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        struct world *world = simulate(seed, false);
        assert_int_equal(world->ledger.totals.peak_bytes, world->at_peak.totals.held.bytes);
        rewind_to_peak(&world->ledger);
        assert_int_equal(world->ledger.totals.held.bytes, world->at_peak.totals.held.bytes);
        assert_int_equal(world->ledger.totals.allocations, world->at_peak.totals.allocations);
        assert_same_blocks(&world->ledger, &world->at_peak, false);
        destroy(world);
    }
}

TEST(a_recent_free_is_not_forgotten_by_chance)
{
    for (int32_t pid = 0; pid < 100; pid++) {
        AUTO_FREE struct recent_frees *recent = must_alloc(1, sizeof *recent);
        for (int round = 0; round < 2; round++)
            for (uint64_t i = 0; i < 2000; i++)
                assert_int_equal(recent_frees_note(recent, pid, 0x7fa7c0000b90 + 48 * i), round);
    }
}

TEST(a_free_that_waits_is_remembered_all_the_same)
{
    AUTO_FREE struct recent_frees *at_once = must_alloc(1, sizeof *at_once);
    AUTO_FREE struct recent_frees *later = must_alloc(1, sizeof *later);
    uint64_t seed = 1;
    for (int i = 0; i < 500000; i++) {
        uint64_t address = 16 * (1 + random_below(&seed, i % 2 ? 50 : 200000));
        bool is_repeat = recent_frees_note(at_once, 1, address);
        if (random_below(&seed, RECENT_MAX_WAITING) > 0)
            recent_frees_add(later, 1, address);
        else
            assert_int_equal(recent_frees_note(later, 1, address), is_repeat);
    }
}

TEST(the_active_length_is_the_clock_at_the_end)
{
    for (uint64_t trial = 0; trial < 100; trial++) {
        uint64_t seed = trial;
        CLEANUP(activity_deinit) struct activity activity = {0};
        for (nanoseconds time = trial; activity.count < 50;
             time += random_below(&seed, 1 + trial)) {
            assert_int_equal(activity_length(&activity), activity_clock(&activity, activity.last));
            activity_note(&activity, time);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_agrees_with_what_happened),
        cmocka_unit_test(rewinding_gives_the_blocks_of_the_peak),
        cmocka_unit_test(a_recent_free_is_not_forgotten_by_chance),
        cmocka_unit_test(a_free_that_waits_is_remembered_all_the_same),
        cmocka_unit_test(the_active_length_is_the_clock_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
