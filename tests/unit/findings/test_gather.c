/* Findings can be gathered again and again while events still arrive. */
#include "findings/gather.h"
#include "heap/ledger.h"
#include "unit.h"

enum {
    SHOWN,
    HIDDEN,
    ROUNDS = 5,
    BLOCKS_A_ROUND = 100
};

static void start_replay(struct replay *replay)
{
    *replay = (struct replay){.trace = {.has_times = true}};
    backtracer_init(&replay->backtracer, &replay->modules, &replay->stacks);
    replay->chosen = *ARRAY_PUSH(&replay->resources, must_alloc(1, sizeof *replay->chosen));
    replay->chosen->kind.has_sizes = true;
    const char *const functions[] = {[SHOWN] = "shown", [HIDDEN] = "hidden"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct frame frame = {.function = functions[i], .module = NO_MODULE, .is_from_text = true};
        frame_id id = stacks_intern_frame(&replay->stacks, &frame);
        stacks_intern(&replay->stacks, (struct stack){&id, 1, STACK_END_COMPLETE});
    }
}

static void leak(struct replay *replay, uint32_t site, uint64_t size)
{
    struct ledger *ledger = &replay->chosen->ledger;
    replay->now += MILLISECOND;
    replay->position++;
    activity_note(&ledger->activity, replay->now);
    ledger_allocate(
        ledger, ledger_heap(ledger, 1),
        (struct block){replay->position << 12, size, replay->now, replay->position, site, 1});
}

static void test_gathering_changes_neither_ledger_nor_rules(void **state)
{
    (void)state;
    char text[] = "hidden";
    struct pattern pattern = {PATTERN_ANYWHERE, .text = text};
    struct suppression rule = {.patterns = {.items = &pattern, .count = 1}};
    const struct suppressions rules = {.rules = {.items = &rule, .count = 1}};
    CLEANUP(replay_deinit) struct replay replay;
    start_replay(&replay);

    for (uint64_t blocks = BLOCKS_A_ROUND; blocks <= ROUNDS * BLOCKS_A_ROUND;
         blocks += BLOCKS_A_ROUND) {
        for (size_t i = 0; i < BLOCKS_A_ROUND; i++) {
            leak(&replay, SHOWN, 10);
            leak(&replay, HIDDEN, 300);
        }
        CLEANUP(findings_deinit) struct findings filtered;
        CLEANUP(findings_deinit) struct findings all;
        findings_gather(&filtered, &replay, &(struct findings_options){.suppressions = &rules});
        findings_gather(&all, &replay, &(struct findings_options){0});

        assert_int_equal(filtered.totals.held.bytes, 10 * blocks);
        assert_int_equal(filtered.suppressed_by_rule.items[0].held.bytes, 300 * blocks);
        assert_int_equal(filtered.sizes.count, 1);
        assert_int_equal(filtered.growth.sites[VERDICT_LEAK], 1);
        assert_int_equal(all.totals.held.bytes, 310 * blocks);
        assert_int_equal(all.sizes.count, 2);
        assert_int_equal(all.growth.sites[VERDICT_LEAK], 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_gathering_changes_neither_ledger_nor_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
