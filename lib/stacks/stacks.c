#include "stacks/stacks.h"

_Static_assert(sizeof(struct frame) == 24 + 2 * sizeof(char *), "no padding");

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[STACK_END_COUNT] = {
        [STACK_END_UNKNOWN] = "chain-ended",         [STACK_END_COMPLETE] = "complete",
        [STACK_END_SNAPSHOT] = "snapshot-too-small", [STACK_END_NO_FILE] = "missing-file",
        [STACK_END_NO_RULES] = "no-unwind-info",     [STACK_END_LEFT_CODE] = "left-code",
        [STACK_END_PENDING_PROBE] = "pending-probe", [STACK_END_OTHER_STACK] = "other-stack",
        [STACK_END_TOO_DEEP] = "too-deep",           [STACK_END_NOT_RECORDED] = "not-recorded",
        [STACK_END_ABSENT_PAGE] = "absent-page",
    };
    return names[end];
}

void stacks_deinit(struct stacks *stacks)
{
    string_set_deinit(&stacks->frames);
    string_set_deinit(&stacks->stacks);
    string_set_deinit(&stacks->names);
    ARRAY_FREE(&stacks->ends);
}

const char *stacks_keep_name(struct stacks *stacks, const char *name, size_t length)
{
    return length > 0 ? string_set_keep(&stacks->names, name, length) : NULL;
}

frame_id stacks_intern_frame(struct stacks *stacks, const struct frame *frame)
{
    return string_set_intern(&stacks->frames, frame, sizeof *frame);
}

stack_id stacks_intern(struct stacks *stacks, struct stack stack)
{
    uint32_t id =
        string_set_intern(&stacks->stacks, stack.frames, stack.depth * sizeof *stack.frames);
    if (id == stacks->ends.count)
        ARRAY_PUSH(&stacks->ends, (uint8_t)stack.end);
    return id;
}

struct stack stacks_get(const struct stacks *stacks, stack_id id)
{
    const struct interned_string *frames = &stacks->stacks.strings.items[id];
    return (struct stack){(const frame_id *)frames->bytes, frames->size / sizeof(frame_id),
                          stacks->ends.items[id]};
}
