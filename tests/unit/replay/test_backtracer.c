#include "unit.h"

#include "replay/backtracer.h"
#include "replay/chain_cache.h"

enum {
    CODE = 0x5000,
    CODE_SIZE = 0x1000,
    DEEPEST = CHAIN_CACHE_MAX_DEPTH + 2,
    PROCESSES = 3
};

/* There are more chains than places, and some differ only in their last address. */
static void make_sample(uint64_t *seed, struct record *sample)
{
    static const size_t depths[] = {0, 1, 2, 3, 12, DEEPEST - 2, DEEPEST - 1, DEEPEST};
    size_t depth = depths[random_below(seed, COUNT_OF(depths))];
    *sample = (struct record){.pid = (int32_t)random_below(seed, PROCESSES),
                              .size = (uint32_t)(depth * sizeof(uint64_t)),
                              .stack_form = STACK_CHAIN};
    for (size_t i = 0; i < depth; i++)
        sample->words[i] = CODE + 1 + (i + 1 < depth ? i : random_below(seed, 100));
}

static void change_a_process(uint64_t *seed, struct backtracer *backtracer, module_id module)
{
    struct address_spaces *spaces = &backtracer->spaces;
    int32_t pid = (int32_t)random_below(seed, PROCESSES);
    uint64_t choice = random_below(seed, 6);
    if (choice == 0)
        address_spaces_exec(spaces, pid);
    else if (choice == 1)
        address_spaces_exit(spaces, pid, pid);
    else if (choice == 2)
        address_spaces_fork(spaces, (pid + 1) % PROCESSES, pid);
    else
        address_spaces_map(spaces, pid,
                           (struct mapping){CODE, CODE + CODE_SIZE, choice * CODE_SIZE, module});
}

TEST(a_remembered_chain_gives_what_a_walk_would)
{
    CLEANUP(modules_deinit) struct modules modules = {0};
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    CLEANUP(backtracer_deinit) struct backtracer backtracer;
    backtracer_init(&backtracer, &modules, &stacks);
    module_id module = modules_intern(&modules, "/a", NULL, 0);
    AUTO_FREE struct record *sample = must_alloc(1, record_stored_size(DEEPEST * sizeof(uint64_t)));

    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        if (i % 1000 == 0)
            change_a_process(&seed, &backtracer, module);
        make_sample(&seed, sample);
        stack_id id = backtracer_intern(&backtracer, sample, (struct stack_hints){0});
        const struct walk *walk = unwind_chain(
            &backtracer.unwinder, address_space_look_up(&backtracer.spaces, sample->pid),
            sample->words, sample->size / sizeof(uint64_t));
        assert_int_equal(
            id, stacks_intern(&stacks, (struct stack){walk->frames, walk->depth, walk->end}));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_remembered_chain_gives_what_a_walk_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
