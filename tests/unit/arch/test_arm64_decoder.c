/* Runs on any processor. The words are the GNU assembler's, and the random ones are compared with
 * capstone. */
#include "arch/arm64_decoder.h"
#include "base/compiler.h"
#include "unit.h"

#include <capstone.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS UINT64_C(0x40001234)
#define DECODE(...) decode((const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static struct instruction decode(const uint32_t *words, size_t size)
{
    struct instruction instruction = instruction_at(ADDRESS);
    assert_true(arm64_decode((const unsigned char *)words, size, &instruction));
    return instruction;
}

TEST(a_frame_is_made_and_unmade)
{
    struct instruction push = DECODE(0xa9bd7bfd); /* stp x29, x30, [sp, #-48]! */
    assert_int_equal(push.kind, INSTRUCTION_STORE);
    assert_true(push.target == ARM64_SP && push.source == ARM64_FP && push.second == ARM64_LR);
    assert_true(push.offset == -48 && push.base_step == -48 && push.width == 16);

    struct instruction pop = DECODE(0xa8c37bfd); /* ldp x29, x30, [sp], #48 */
    assert_int_equal(pop.kind, INSTRUCTION_LOAD);
    assert_true(pop.source == ARM64_SP && pop.target == ARM64_FP && pop.second == ARM64_LR);
    assert_true(pop.offset == 0 && pop.base_step == 48);

    struct instruction grow = DECODE(0xd14007ff); /* sub sp, sp, #1, lsl #12 */
    assert_true(grow.kind == INSTRUCTION_COPY && grow.target == ARM64_SP && grow.offset == -4096);
}

TEST(signing_is_a_use_of_the_return_address)
{
    assert_true(DECODE(0xd503233f).uses_return_address);  /* paciasp */
    assert_true(DECODE(0xaa1e03e1).uses_return_address);  /* mov x1, x30 */
    assert_false(DECODE(0xd503245f).uses_return_address); /* bti c */
    assert_int_equal(DECODE(0xd65f03c0).kind, INSTRUCTION_RETURN);
    assert_int_equal(DECODE(0xd65f0bff).kind, INSTRUCTION_BLIND_JUMP); /* retaa */
    assert_int_equal(DECODE(0xd73f0822).kind, INSTRUCTION_CALL);       /* blraa x1, x2 */
}

TEST(what_the_kernel_cannot_probe)
{
    assert_true(DECODE(0x58000040).refuses_probes);  /* ldr x0, .+8 */
    assert_true(DECODE(0xc85f7c20).refuses_probes);  /* ldxr x0, [x1] */
    assert_true(DECODE(0xd4000001).refuses_probes);  /* svc #0 */
    assert_false(DECODE(0xd53bd040).refuses_probes); /* mrs x0, tpidr_el0 */
}

TEST(a_plt_entry_is_one_jump)
{
    /* adrp x16, .+0x2000; ldr x17, [x16, #24]; add x16, x16, #24; br x17 */
    struct instruction jump = DECODE(0xd0000010, 0xf9400e11, 0x91006210, 0xd61f0220);
    assert_int_equal(jump.kind, INSTRUCTION_SLOT_JUMP);
    assert_int_equal(jump.destination, 0x40003018);
    assert_int_equal(DECODE(0xd0000010, 0xf9400e11, 0x91006210).kind, INSTRUCTION_COMPUTE);
}

static unsigned number_of(unsigned name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return name - ARM64_REG_X0;
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return name - ARM64_REG_W0;
    if (name == ARM64_REG_SP || name == ARM64_REG_WSP)
        return ARM64_SP;
    return name == ARM64_REG_X29 ? ARM64_FP : name == ARM64_REG_X30 ? ARM64_LR : NO_REGISTER;
}

static bool starts_with_any(const char *mnemonic, const char *const *starts)
{
    for (; *starts; starts++)
        if (strncmp(mnemonic, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

/* By the manual's convention, since capstone 4's own tables of access have errors: what is written
 * is the first operand, both of a pair, and a base that moves. */
static register_set written_by(const cs_insn *raw)
{
    static const char *const readers[] = {"st",  "cm",  "ccm", "tst", "cb", "tb",   "b", "ret",
                                          "msr", "sys", "dc",  "ic",  "at", "tlbi", NULL};
    static const char *const writers[] = {"stx", "stlx", "bf", "bic", "sysl", NULL};
    static const char *const pairs[] = {"ldp", "ldnp", "ldxp", "ldaxp", NULL};
    const cs_arm64 *details = &raw->detail->arm64;
    unsigned count =
        !starts_with_any(raw->mnemonic, readers) || starts_with_any(raw->mnemonic, writers);
    count += starts_with_any(raw->mnemonic, pairs);
    register_set written = 0;
    for (unsigned i = 0; i < details->op_count; i++) {
        const cs_arm64_op *operand = &details->operands[i];
        if (operand->type == ARM64_OP_REG && i < count)
            written |= REGISTER_BIT(number_of(operand->reg));
        if (operand->type == ARM64_OP_MEM && details->writeback)
            written |= REGISTER_BIT(number_of(operand->mem.base));
    }
    return written & ~REGISTER_BIT(NO_REGISTER);
}

static void compare(csh capstone, const cs_insn *raw, const struct instruction *ours)
{
    const cs_arm64 *details = &raw->detail->arm64;
    const cs_arm64_op *last = &details->operands[details->op_count - (details->op_count > 0)];
    bool has_destination = ours->kind == INSTRUCTION_JUMP || ours->kind == INSTRUCTION_BRANCH ||
                           (ours->kind == INSTRUCTION_CALL && ours->destination);
    bool is_transfer = ours->kind == INSTRUCTION_LOAD || ours->kind == INSTRUCTION_STORE;
    bool jumps = cs_insn_group(capstone, raw, CS_GRP_JUMP) && raw->id != ARM64_INS_BL;
    if ((written_by(raw) & ~ours->written) != 0 || (jumps && ours->kind < INSTRUCTION_CALL) ||
        (has_destination && ours->destination != (uint64_t)last->imm) ||
        (is_transfer && last->type == ARM64_OP_MEM && ours->offset != last->mem.disp) ||
        (is_transfer && last->type == ARM64_OP_IMM && ours->base_step != last->imm) ||
        (details->update_flags && ours->keeps_flags))
        fail_msg("%s %s", raw->mnemonic, raw->op_str);
}

TEST(random_words_agree_with_capstone)
{
    csh capstone;
    if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone) != CS_ERR_OK ||
        cs_version(NULL, NULL) >> 8 > 4)
        skip(); /* later versions know extensions that no compiler puts into an allocator */
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    uint64_t seed = 1;
    size_t compared = 0;
    for (int i = 0; i < 300000; i++) {
        uint32_t word =
            (uint32_t)(random_below(&seed, 1 << 16) << 16 | random_below(&seed, 1 << 16));
        cs_insn *raw;
        if (cs_disasm(capstone, (const uint8_t *)&word, sizeof word, ADDRESS, 1, &raw) == 0)
            continue;
        struct instruction ours = DECODE(word);
        compare(capstone, raw, &ours);
        compared++;
        cs_free(raw, 1);
    }
    cs_close(&capstone);
    assert_true(compared > 50000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_made_and_unmade),
        cmocka_unit_test(signing_is_a_use_of_the_return_address),
        cmocka_unit_test(what_the_kernel_cannot_probe),
        cmocka_unit_test(a_plt_entry_is_one_jump),
        cmocka_unit_test(random_words_agree_with_capstone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
