/* Random filters, which the kernel runs too: each makes one call fail with the errno that it has
 * computed. */
#include "gate/remote/seccomp.h"
#include "unit.h"

#include <errno.h>
#include <linux/filter.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEPS = 24,
    FIRST_ARGUMENT = offsetof(struct seccomp_data, args),
    CALL = SYS_getppid
};

static struct sock_filter random_step(uint64_t *seed, size_t steps_left)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    const uint32_t number = (uint32_t)random_below(seed, 1 << 16);
    const uint16_t source = random_below(seed, 2) ? BPF_X : BPF_K;
    const uint8_t skip = (uint8_t)random_below(seed, MIN(steps_left, 3) + 1);
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_ALU | operations[number % COUNT_OF(operations)] | source, number),
        BPF_STMT(BPF_ALU | (number % 2 ? BPF_LSH : BPF_RSH) | BPF_K, number % 7),
        BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 1 + number % 5),
        BPF_STMT(BPF_ALU | BPF_NEG, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, FIRST_ARGUMENT + number % 4 * 4),
        BPF_STMT(BPF_LDX | BPF_IMM, number),
        BPF_STMT(number % 2 ? BPF_ST : BPF_STX, 3),
        BPF_STMT((number % 2 ? BPF_LD : BPF_LDX) | BPF_MEM, 3),
        BPF_STMT(BPF_MISC | (number % 2 ? BPF_TAX : BPF_TXA), 0),
        BPF_STMT(BPF_JMP | BPF_JA, skip),
        BPF_JUMP(BPF_JMP | tests[number % COUNT_OF(tests)] | source, number, skip, 0),
    };
    return steps[random_below(seed, COUNT_OF(steps))];
}

static size_t make_filter(uint64_t seed, struct sock_filter *filter)
{
    size_t count = 0;
    filter[count++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
    filter[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL, 1, 0);
    filter[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    filter[count++] = (struct sock_filter)BPF_STMT(BPF_ST, 3);
    for (size_t left = STEPS; left-- > 0;)
        filter[count++] = random_step(&seed, left);
    filter[count++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0x7f);
    filter[count++] =
        (struct sock_filter)BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO | 0x80);
    filter[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
    return count;
}

static int ask_kernel(struct sock_filter *filter, size_t count, const struct seccomp_data *call)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){(uint16_t)count, filter});
        _exit(syscall(CALL, call->args[0], call->args[1]) < 0 ? errno : 0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

TEST(a_filter_gives_what_the_kernel_makes_of_it)
{
    const struct seccomp_data call = {CALL, .args = {0x123456789abc, 0xfedcba9876543}};
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct sock_filter filter[STEPS + 8];
        size_t count = make_filter(seed, filter);
        assert_int_equal(run_seccomp_filter(filter, count, &call),
                         SECCOMP_RET_ERRNO | (uint32_t)ask_kernel(filter, count, &call));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_gives_what_the_kernel_makes_of_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
