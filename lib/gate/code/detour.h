/* Where in a function the jump to its gate goes.
 *
 *     malloc:  push %r12         the lead-in stays: the stub undoes it, and does it again later
 *              sub  $16, %rsp
 *              cmpb $0, ready    replaced by `jmp stub`, and done from a copy in the stub
 *              je   ...
 *
 * The function's entry would be simpler, but that is where other tools put their uprobes. The
 * kernel takes the instruction under one from the file, and in the end writes its first byte back:
 * over our jump, that is a crash. So the jump lies beyond the entry, or else has the same first
 * byte as the one instruction that it replaces, which is safe wherever a breakpoint may come. */
#pragma once

#include "gate/code/assembler.h"
#include "plan/plan.h"

enum {
    DETOUR_MAX_STEPS = 16,
    DETOUR_MAX_PATCH = 12
};

/* The better first. */
enum detour_form {
    DETOUR_SAME_FIRST_BYTE,
    DETOUR_ONE_INSTRUCTION,
    DETOUR_SEVERAL,
    DETOUR_AFTER_BRANCH, /* a branch keeps its opcode and leads on either way; the jump follows it
                          */
    DETOUR_NONE
};

struct detour {
    enum detour_form form;
    struct instruction steps[DETOUR_MAX_STEPS]; /* from the function's entry */
    size_t lead_in, count;                      /* so many stay, of so many in all */
    const unsigned char *code;                  /* of the steps, in the file */
};

static inline uint64_t detour_start(const struct detour *detour)
{
    return detour->steps[detour->lead_in].address;
}

static inline uint64_t detour_end(const struct detour *detour)
{
    return detour->steps[detour->count - 1].next;
}

static inline const unsigned char *detour_code(const struct detour *detour, uint64_t address)
{
    return detour->code + (address - detour->steps[0].address);
}

/* Its form is DETOUR_NONE if there is no safe one. */
struct detour find_detour(const struct gated_function *function);

/* Of the bytes that are replaced, or of the patch if that reaches into the padding after them. */
uint64_t detour_patch_end(const struct detour *detour);
/* Whether an instruction begins within the patch, either before it is made or after. */
bool detour_has_inside(const struct detour *detour);

/* `bias` is what the process adds to the file's addresses. The first goes at detour_start. */
void emit_patch(struct assembler *code, const struct detour *detour, uint64_t stub);
void emit_undoing(struct assembler *code, const struct detour *detour);
void emit_redoing(struct assembler *code, const struct detour *detour, uint64_t bias);
