/* Finds detours in functions of this very program, patches them to a stub that only undoes and
 * redoes, and checks that they still compute the same. */
#include "base/io/file.h"
#include "gate/code/detour.h"
#include "unit.h"

#include <sys/mman.h>

#define FUNCTION(name, body)                                                       \
    long name(long, long);                                                         \
    __asm__(".text; .balign 64; .type " #name ", @function\n" #name ": " body "\n" \
            ".size " #name ", . - " #name "; .balign 64, 0xcc")

#define SUM "lea (%rdi, %rsi), %rax; ret"

__asm__(".data; seven: .quad 7; stub_entries: .quad 0; slot: .quad sum; .text; .balign 4096;"
        "stub_room: .fill 4096, 1, 0xcc");

FUNCTION(sum, SUM);
FUNCTION(loads_first, "mov seven(%rip), %rax; add %rdi, %rax; ret");
FUNCTION(thunk, ".byte 0xe9; .long sum - . - 4");
FUNCTION(short_thunk, "jmp 1f; .fill 6, 1, 0x90; 1: " SUM);
FUNCTION(compares_memory,
         "push %r12; push %rbx; mov %rdi, %rbx; sub $16, %rsp; cmpb $7, seven(%rip);"
         "sete %al; movzbl %al, %eax; add %rbx, %rax; add $16, %rsp; pop %rbx;"
         "pop %r12; ret");
FUNCTION(small_steps, "push %rbx; mov %rsi, %rbx; neg %rdi; imul %rdi, %rbx; mov %rbx, %rax;"
                      "pop %rbx; ret");
FUNCTION(branches_early, "cmp %rsi, %rdi; jl 1f; neg %rsi; not %rdi; 1: " SUM);
FUNCTION(branches_far,
         "cmp %rsi, %rdi; .byte 0x0f, 0x8c; .long 1f - . - 4; neg %rsi; not %rdi; 1: " SUM);
FUNCTION(calls, "push %rbx; mov %rsi, %rbx; call sum; add %rbx, %rax; pop %rbx; ret");
FUNCTION(calls_by_slot, "push %rbx; call *slot(%rip); inc %rax; pop %rbx; ret");

FUNCTION(loops_into_its_start, "xor %eax, %eax; 1: inc %eax; dec %rdi; jg 1b; ret");
FUNCTION(changes_its_argument_first, "neg %rdi; neg %rsi; " SUM);
FUNCTION(too_short, "xor %eax, %eax; ret");
FUNCTION(has_a_jump_table, "xor %eax, %eax; inc %eax; 1: inc %eax; inc %eax; lea 2f(%rip), %rdx;"
                           "movslq (%rdx), %rcx; add %rdx, %rcx; jmp *%rcx;"
                           ".section .rodata; 2: .long 1b - 2b; .text");

static struct binary *self;

static uint64_t load_bias(void)
{
    return (uintptr_t)sum - binary_find_function(self, "sum")->address;
}

/* `probe` is the distance from its entry to where perf-leak's own probe would be. */
static struct detour detour_of(long (*function)(long, long), unsigned probe)
{
    uint64_t address = (uintptr_t)function - load_bias();
    return find_detour(&(struct gated_function){
        .binary = self, .address = address, .probed_at = address + probe, .role = ROLE_ACQUIRE});
}

static void install(struct assembler *code)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    unsigned char *place = (unsigned char *)code->origin;
    assert_false(code->is_out_of_reach);
    assert_int_equal(mprotect(place - code->origin % ARCH_SMALLEST_PAGE, ARCH_SMALLEST_PAGE,
                              PROT_READ | PROT_WRITE | PROT_EXEC),
                     0);
    memcpy(place, code->bytes.items, code->bytes.count);
    ARRAY_FREE(&code->bytes);
}

/* Returns the counter of the stub's entries. */
static volatile uint64_t *apply(const struct detour *detour)
{
    struct assembler stub = {0};
    volatile uint64_t *entries;
    __asm__("lea stub_room(%%rip), %0; lea stub_entries(%%rip), %1"
            : "=r"(stub.origin), "=r"(entries));
    static unsigned used;
    stub.origin += 256 * (uint64_t)used++;
    emit_undoing(&stub, detour);
    EMIT(&stub, 0x48, 0xff, 0x05); /* incq ...(%rip) */
    emit_distance(&stub, (uintptr_t)entries, 0);
    emit_constant(&stub, REG_AX, 0xbad);
    emit_redoing(&stub, detour, load_bias());
    struct assembler patch = {.origin = load_bias() + detour_start(detour)};
    emit_patch(&patch, detour, stub.origin);
    install(&stub);
    install(&patch);
    *entries = 0;
    return entries;
}

static void assert_detour(long (*function)(long, long), unsigned probe, enum detour_form form)
{
    struct detour detour = detour_of(function, probe);
    assert_int_equal(detour.form, form);
    const unsigned char *code = (const unsigned char *)function;
    const unsigned char entry = code[0];
    const unsigned char probed = code[probe];
    const long expected[] = {function(3, 40), function(40, 3)};

    volatile uint64_t *entries = apply(&detour);
    assert_int_equal(function(3, 40), expected[0]);
    assert_int_equal(function(40, 3), expected[1]);
    assert_int_equal(*entries, 2);
    /* The kernel writes these back when it removes a uprobe. */
    assert_int_equal(code[0], entry);
    assert_int_equal(code[probe], probed);
}

TEST(a_detour_changes_no_result_and_no_probed_byte)
{
    assert_detour(loads_first, 0, DETOUR_SAME_FIRST_BYTE);
    assert_detour(thunk, 0, DETOUR_SAME_FIRST_BYTE);
    assert_detour(calls, 0, DETOUR_SAME_FIRST_BYTE);
    assert_detour(compares_memory, 0, DETOUR_ONE_INSTRUCTION);
    assert_detour(calls_by_slot, 0, DETOUR_ONE_INSTRUCTION);
    assert_detour(small_steps, 0, DETOUR_SEVERAL);
    assert_detour(short_thunk, 0, DETOUR_AFTER_BRANCH);
    assert_detour(branches_early, 3, DETOUR_AFTER_BRANCH);
    assert_detour(branches_far, 3, DETOUR_AFTER_BRANCH);
}

TEST(there_is_none_where_it_would_be_unsafe)
{
    assert_int_equal(detour_of(loops_into_its_start, 0).form, DETOUR_NONE);
    assert_int_equal(detour_of(changes_its_argument_first, 0).form, DETOUR_NONE);
    assert_int_equal(detour_of(too_short, 0).form, DETOUR_NONE);
    assert_int_equal(detour_of(has_a_jump_table, 0).form, DETOUR_NONE);
}

int main(void)
{
    self = binary_create("self", open_regular_file("/proc/self/exe"));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_detour_changes_no_result_and_no_probed_byte),
        cmocka_unit_test(there_is_none_where_it_would_be_unsafe),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    binary_destroy(self);
    return failures;
}
