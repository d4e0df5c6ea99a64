/* One hit of a probe, with its operands decoded. */
#pragma once

#include "base/call.h"
#include "base/ids.h"
#include "base/units.h"

struct call_event {
    enum role role;
    enum phase phase;
    uint16_t function; /* equal for all events of one function */
    uint16_t source;   /* the probe that fired; one call can fire two */
    int32_t pid, tid;
    stack_id site; /* at a return: the stack's id, or SITE_HIDDEN */
    nanoseconds time;
    uint64_t position;
    uint64_t operands[OPERAND_COUNT]; /* OPERAND_ELEMENTS is 1 where the call has none */
};
