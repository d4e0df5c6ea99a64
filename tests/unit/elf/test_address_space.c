#include "unit.h"

#include "unwind/unwinder.h"

enum {
    SIZE = 200
};

/* The model has one entry for each address. */
TEST(later_mappings_replace_earlier_ones)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        CLEANUP(address_spaces_deinit) struct address_spaces all = {0};
        struct {
            module_id module;
            uint64_t offset;
        } model[SIZE] = {0};
        for (module_id module = 1; module < 12; module++) {
            uint64_t start = random_below(&seed, SIZE);
            struct mapping mapping = {start, start + random_below(&seed, SIZE - start + 1),
                                      random_below(&seed, 1000), module};
            address_spaces_map(&all, 1, mapping);
            for (uint64_t at = start; at < mapping.end; at++) {
                model[at].module = module;
                model[at].offset = mapping.file_offset + at - start;
            }
        }
        address_spaces_fork(&all, 1, 2);
        address_spaces_exec(&all, 1);
        for (uint64_t at = 0; at < SIZE; at++) {
            assert_null(address_space_find(address_space_of(&all, 1), at));
            const struct mapping *found = address_space_find(address_space_of(&all, 2), at);
            assert_int_equal(found ? found->module : 0, model[at].module);
            assert_int_equal(found ? found->file_offset + at - found->start : 0, model[at].offset);
        }
    }
}

TEST(a_chain_ends_where_it_leaves_code)
{
    CLEANUP(modules_deinit) struct modules modules = {0};
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    CLEANUP(address_spaces_deinit) struct address_spaces all = {0};
    CLEANUP(unwinder_deinit) struct unwinder unwinder;
    unwinder_init(&unwinder, &modules, &stacks);
    address_spaces_map(
        &all, 1, (struct mapping){0x5000, 0x6000, 0x1000, modules_intern(&modules, "/a", NULL, 0)});
    const struct {
        uint64_t chain[3];
        size_t depth;
        enum stack_end end;
    } cases[] = {
        {{0x5010, 0x5020, 0x6000}, 3, STACK_END_UNKNOWN}, /* the call is a mapping's last bytes */
        {{0x5010, 0x5000, 0x5020}, 1, STACK_END_LEFT_CODE},
        {{0x5010, 0, 0x5020}, 1, STACK_END_LEFT_CODE},
        {{0x5010, 1, 0x5020}, 1, STACK_END_LEFT_CODE},
        {{0x5010, 0x5020, 0x7fffffffe000}, 2, STACK_END_PENDING_PROBE},
        {{0x9000, 0x5010, 0x5020}, 1, STACK_END_LEFT_CODE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct walk *walk =
            unwind_chain(&unwinder, address_space_of(&all, 1), cases[i].chain, 3);
        assert_int_equal(walk->depth, cases[i].depth);
        assert_int_equal(walk->end, cases[i].end);
        assert_memory_equal(walk->addresses, cases[i].chain, walk->depth * sizeof(uint64_t));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_mappings_replace_earlier_ones),
        cmocka_unit_test(a_chain_ends_where_it_leaves_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
