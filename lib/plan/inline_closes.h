/* Finds where a C library closes a descriptor by a system call in line, without calling `close`.
 * glibc's getifaddrs does so with a socket that it was seen to open. */
#pragma once

#include "plan/plan.h"
#include "plan/target.h"

struct inline_close {
    uint64_t address; /* of the instruction before the call: stepping the call itself is unsafe */
    bool has_handle;  /* it is known where the descriptor is at that instruction */
    struct probe_operand handle;
};

typedef ARRAY(struct inline_close) inline_close_array;

/* Leaves out those in `probed`, the functions that close. */
inline_close_array find_inline_closes(const struct binary *binary, const definition_array *probed);
