/* Places probes in functions of this very program. Each is never run, and has a label where the
 * probe must go. */
#include "base/io/file.h"
#include "plan/hazards.h"
#include "plan/placement.h"
#include "unit.h"

#define FUNCTION(name, body) \
    __asm__(".text; .type " #name ", @function\n" #name ": " body "\n.size " #name ", . - " #name)
#define ADDRESS_OF(label)                               \
    ({                                                  \
        uint64_t address_;                              \
        __asm__(TAKE_ADDRESS(#label) : "=r"(address_)); \
        address_ - load_bias();                         \
    })

#ifdef __aarch64__
#define TAKE_ADDRESS(label) "adr %0, " label
#define EMULATED "adr x9, .; "
FUNCTION(like_free, "hint 34; null_test: cbz x0, 1f; after_test: " EMULATED "str x0, [x9]; 1: ret");
FUNCTION(moves_argument, "mov x3, x0; add x0, x0, 1; moved: b like_free");
FUNCTION(multiplies, "umulh x2, x0, x1; overflow_test: cbnz x2, 1f; 1: ret");
FUNCTION(loses_argument, "add x0, x0, 8; " EMULATED "ret");
FUNCTION(makes_frame, "sub sp, sp, 16; framed: " EMULATED "str x0, [sp], 16; ret");
FUNCTION(loops_back, "mov x2, 0; 1: cmp x2, x1; b.ne 1b; ret");
FUNCTION(publishes, "str x0, [x1]; " EMULATED "ret");
FUNCTION(tests_another, "cmp x1, 0; other_test: b.eq 1f; " EMULATED "1: ret");
FUNCTION(spills_pointer,
         "stp x30, x0, [sp, -32]!; nop; bl like_free; str x1, [x0]; ldp x30, x3, [sp];"
         "str x0, [x3, 8]; the_store: str x0, [x3]; add sp, sp, 32; ret");
FUNCTION(never_returns, "cmp x0, 0; b.eq 1f; the_exit: ret; 1: bl like_free");
__asm__("ret");
FUNCTION(jumps_blindly, "br x1");
FUNCTION(uses_return_address, "hint 25; " EMULATED "hint 29; ret"); /* signs it, and checks it */
#else
#define TAKE_ADDRESS(label) "lea " label "(%%rip), %0"
FUNCTION(like_free,
         "endbr64; test %rdi, %rdi; null_test: je 1f; after_test: push %rbx; pop %rbx; 1: ret");
FUNCTION(moves_argument, "mov %rdi, %rcx; lea 1(%rdi), %rdi; moved: jmp like_free");
FUNCTION(multiplies, "mov %rdi, %rax; mul %rsi; overflow_test: jo 1f; 1: ret");
FUNCTION(loses_argument, "add $8, %rdi; push %rbx; pop %rbx; ret");
FUNCTION(makes_frame, "sub $8, %rsp; framed: push %rbx; pop %rbx; add $8, %rsp; ret");
FUNCTION(loops_back, "xor %eax, %eax; 1: cmp %rax, %rsi; jne 1b; ret");
FUNCTION(publishes, "mov %rdi, (%rsi); push %rbx; pop %rbx; ret");
FUNCTION(tests_another, "test %rsi, %rsi; other_test: je 1f; push %rbx; pop %rbx; 1: ret");
FUNCTION(spills_pointer,
         "sub $24, %rsp; mov %rdi, 8(%rsp); call like_free; mov %rax, (%rdi);"
         "mov 8(%rsp), %rcx; mov %rax, 8(%rcx); the_store: mov %rax, (%rcx); add $24, %rsp; ret");
FUNCTION(never_returns, "test %rdi, %rdi; je 1f; the_exit: ret; 1: call like_free");
/* Padding that would put a decoder out of step, and so a probe inside an instruction. */
__asm__(".byte 0; movabs $0xc3c3c3c3c3c3c3c3, %rax");
FUNCTION(jumps_blindly, "jmp *%rsi");
FUNCTION(uses_return_address, "pop %rax; push %rax; ret");
#endif

static struct binary *self;

static uint64_t load_bias(void)
{
    return (uintptr_t)load_bias - binary_find_function(self, "load_bias")->address;
}

static struct entry_place place(uint64_t start, struct entry_needs needs)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, self, start);
    needs.arguments |= 1 << 1;
    return place_entry(self, &flow, start, needs);
}

#define ASSERT_PLACED(function, label, ...)                                                  \
    assert_int_equal(place(ADDRESS_OF(function), (struct entry_needs){__VA_ARGS__}).address, \
                     ADDRESS_OF(label))

TEST(the_first_emulated_instruction_is_chosen)
{
    ASSERT_PLACED(like_free, null_test, .needs_entry_depth = true);
    ASSERT_PLACED(like_free, after_test, .skippable_null = 1);
    ASSERT_PLACED(tests_another, other_test, .skippable_null = 1);
    ASSERT_PLACED(makes_frame, framed, .needs_entry_depth = false);
    ASSERT_PLACED(moves_argument, moved, .needs_entry_depth = true);
    struct entry_place moved = place(ADDRESS_OF(moves_argument), (struct entry_needs){0});
    assert_int_equal(flow_find_argument(&moved.state, 1), arch_host()->arguments[3]);
}

/* As glibc's calloc begins since 2.43. */
TEST(a_multiplication_is_passed)
{
    ASSERT_PLACED(multiplies, overflow_test, .arguments = 1 << 2, .needs_entry_depth = true);
    ASSERT_PLACED(multiplies, multiplies, .arguments = 1 << 3); /* the product overwrites it */
}

TEST(the_start_is_kept_where_a_later_place_would_differ)
{
    ASSERT_PLACED(loses_argument, loses_argument, .needs_entry_depth = false);
    ASSERT_PLACED(makes_frame, makes_frame, .needs_entry_depth = true);
    ASSERT_PLACED(loops_back, loops_back, .needs_entry_depth = false);
    ASSERT_PLACED(uses_return_address, uses_return_address, .needs_entry_depth = true);
    ASSERT_PLACED(publishes, publishes, .needs_entry_depth = false);
}

TEST(only_the_store_through_the_pointer_is_found)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, self, ADDRESS_OF(spills_pointer));
    assert_int_equal(flow.nodes.count, 9);
    ARRAY_FOR_EACH(node, &flow.nodes)
        assert_int_equal(is_store_through(node, 1),
                         node->instruction.address == ADDRESS_OF(the_store));
}

TEST(the_flow_stops_at_the_end_of_a_function)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, self, ADDRESS_OF(never_returns));
    assert_true(flow.is_complete);
    assert_int_equal(flow.nodes.count, 4);
    ARRAY_FOR_EACH(node, &flow.nodes)
        assert_int_equal(is_exit(node), node->instruction.address == ADDRESS_OF(the_exit));

    CLEANUP(flow_deinit) struct flow blind;
    flow_explore(&blind, self, ADDRESS_OF(jumps_blindly));
    assert_false(blind.is_complete);
}

TEST(kernels_that_break_seccomp)
{
    assert_false(kernel_may_break_seccomp("6.1.0-18-amd64"));
    assert_false(kernel_may_break_seccomp("6.10.14"));
    assert_true(kernel_may_break_seccomp("6.11.0-9-generic"));
    assert_true(kernel_may_break_seccomp("6.13-rc1"));
    assert_false(kernel_may_break_seccomp("6.14.0"));
    assert_false(kernel_may_break_seccomp("7.0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_emulated_instruction_is_chosen),
        cmocka_unit_test(a_multiplication_is_passed),
        cmocka_unit_test(the_start_is_kept_where_a_later_place_would_differ),
        cmocka_unit_test(only_the_store_through_the_pointer_is_found),
        cmocka_unit_test(the_flow_stops_at_the_end_of_a_function),
        cmocka_unit_test(kernels_that_break_seccomp),
    };
    self = binary_create("self", open_regular_file("/proc/self/exe"));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    binary_destroy(self);
    return failures;
}
