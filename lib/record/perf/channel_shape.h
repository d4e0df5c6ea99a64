/* A recording gives the kernel a few events with many probes each, not one for each of the plan's.
 * Every kernel event takes a descriptor for each thread and CPU, and is copied to each new thread.
 *
 * The probes of one event must be of one kind and have the same fields. So the plan's events are
 * sorted into channels by kind. Each operand goes to the next slot of its width, spare slots hold
 * 0, and a last field says which of the plan's events fired:
 *
 *     calls:  free     w0=%di  w1=-8(%di)  w2=0        which=0
 *             realloc  w0=%di  w1=%si      w2=-8(%di)  which=1
 *             malloc   w0=%di  w1=0        w2=0        which=2
 *
 * The file has the plan's events again, under their own names: see record/output/tracepoint.h. */
#pragma once

#include "plan/plan.h"

#define WHICH_FIELD "which"
/* For the filters of short snapshots. */
#define STACK_POINTER_FIELD "sp"

/* In the order in which they are opened, so a task born meanwhile has its frees traced first. */
enum channel_kind {
    CHANNEL_CALLS,         /* probes on instructions, without a stack */
    CHANNEL_PLAIN_RETURNS, /* return probes without a stack */
    CHANNEL_RETURNS,       /* return probes with one */
    CHANNEL_EXITS,         /* probes on `ret` instructions, with a stack */
    CHANNEL_COUNT
};

enum slot_width {
    SLOT_WORD,
    SLOT_HALF,
    SLOT_WIDTH_COUNT
};

struct channel_shape {
    const char *name;
    bool is_used;
    bool wants_stack;
    bool is_frequent; /* one of its events is */
    size_t slots[SLOT_WIDTH_COUNT];
};

enum channel_kind channel_of(const struct probe_event *event);
struct channel_shape channel_shape_of(const struct plan *plan, enum channel_kind kind);

static inline enum slot_width slot_width_of(const struct probe_operand *operand)
{
    return operand->bits == 64 ? SLOT_WORD : SLOT_HALF;
}

static inline size_t slot_size(enum slot_width width)
{
    return width == SLOT_WORD ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* A slot's field is this and its number. */
static inline const char *slot_prefix(enum slot_width width)
{
    return width == SLOT_WORD ? "w" : "h";
}
