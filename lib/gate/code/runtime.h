/* What runtime.S offers. */
#pragma once

#include "gate/code/layout.h"

#include <stdint.h>

enum gate_entry {
    ENTRY_RELEASE,
    ENTRY_ACQUIRE_ALONE, /* for a function that enters no other gate, and so need not be wrapped */
    ENTRY_ACQUIRE,
    ENTRY_STORE,
    ENTRY_NEW,
    ENTRY_NEW_ALIGNED,
    ENTRY_RESIZE,
    ENTRY_UNSEEN,
    ENTRY_COUNT
};

/* Each is a `nop` before a `ret`. At the last two, that returns to the allocator's caller. */
enum gate_trap {
    TRAP_RELEASE,  /* %r10 is the block */
    TRAP_RESIZE,   /* %r10 is the block, and %r11 the size */
    TRAP_ACQUIRE,  /* %r11 is the size */
    TRAP_ACQUIRED, /* %r10 is the block */
    TRAP_RESIZED,  /* %rax is the block, and %r11 is 1 if that is not sampled */
    TRAP_COUNT
};

extern const unsigned char gate_runtime[];
extern const uint32_t gate_runtime_size;
extern const uint32_t gate_entries[ENTRY_COUNT], gate_traps[TRAP_COUNT]; /* offsets in the file */
