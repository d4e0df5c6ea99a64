/* The words that describe a traced call, shared by those who place probes and those who read them.
 */
#pragma once

#include <stdbool.h>

enum role {
    ROLE_NONE,
    ROLE_ACQUIRE, /* returns a block */
    ROLE_STORE,   /* stores a block through a pointer and returns 0, as posix_memalign does */
    ROLE_RESIZE,
    ROLE_RELEASE,
    ROLE_MAP, /* these three deal in address ranges */
    ROLE_UNMAP,
    ROLE_REMAP,
    ROLE_DUP,   /* these four deal in file descriptors; this one may return one that is open */
    ROLE_PIPE,  /* stores two through a pointer and returns 0 */
    ROLE_CLOSE, /* returns 0 if there was one to release */
    ROLE_CLOSE_RANGE,
    ROLE_UNSEEN, /* acquires a block in a way that cannot be traced */
                 /* The rest belong to no resource. */
    ROLE_MARK,   /* ends a cycle of the target's work */
    ROLE_RSS,    /* not a call: the recorder's reading of resident memory */
    ROLE_EXTENT, /* nor this: likewise, of writable memory, whether it was touched or not */
    ROLE_GAP, /* nor this: the recorder knows that it missed something; the handle is an enum gap */
    ROLE_EXIT,   /* nor this: the target has ended; the handle is its status (base/io/ending.h) */
    ROLE_SAMPLE, /* nor this: one number of a struct sampling, which its function names */
    ROLE_COUNT,
};

/* Recordings hold these numbers: add to the end. */
enum gap {
    GAP_UNPROBED_ALLOCATOR,
    GAP_THREADS_NOT_HELD,
    GAP_TRACING_ENDED,
    GAP_DEBUGGER_CAME_FIRST,
    GAP_PROCESS_LEFT_OUT,
    GAP_SAMPLES_DROPPED,
    GAP_GATE_BYPASSED,
    GAP_UNSEEN_CALLS,
    GAP_MEMORY_RAN_OUT,
    GAP_COUNT,
};

enum phase {
    PHASE_ENTRY,
    PHASE_RETURN,
    PHASE_OUT, /* the store of a ROLE_STORE function */
    PHASE_COUNT,
};

enum operand {
    OPERAND_HANDLE,
    OPERAND_SIZE,
    OPERAND_ELEMENTS, /* multiplies the size */
    OPERAND_OLD_SIZE,
    OPERAND_FLAGS,
    OPERAND_LAST, /* of the handles that begin with OPERAND_HANDLE */
    /* A call counts only if this argument equals one of the two values after it. */
    OPERAND_SELECTOR,
    OPERAND_CHOICE,
    OPERAND_OTHER_CHOICE,
    OPERAND_RESULT,
    OPERAND_FIRST_END, /* what a ROLE_PIPE function stored */
    OPERAND_SECOND_END,
    OPERAND_FAILURE, /* the value that is no block; 0 if absent */
    /* Where probes on a function's `ret` instructions stand in for a return probe: */
    OPERAND_STACK_POINTER, /* equal at entry and at the call's own exit */
    OPERAND_CALLER,        /* the return address */
    OPERAND_STACK_END,     /* why the recorder's unwinding ended: an enum stack_end */
    OPERAND_HEADER,    /* the word before a block that is released, where glibc keeps its size */
    OPERAND_UNSAMPLED, /* a resize of a sampled block gave one that is not sampled */
    OPERAND_COUNT,
};

#define HEAP_RESOURCE "heap"
#define DESCRIPTOR_RESOURCE "fd"

/* The functions of ROLE_SAMPLE. */
#define SAMPLE_INTERVAL "interval"
#define SAMPLE_SMALLEST "smallest"
#define SAMPLE_LARGEST "largest"

/* What is acquired and released. */
struct resource_kind {
    const char *name;
    bool is_heap, has_ranges;
    bool has_sizes; /* else it counts handles, each of size 1 */
};
