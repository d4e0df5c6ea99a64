/* A plan is plain data: where each probe goes, and which values it reads there. How they are
 * installed is record/'s business.
 *
 *     event        one phase of one function, such as the entry of malloc
 *       site       a file and an offset at which it fires; several if there are several mallocs
 *         operand  a value, such as the size, and where it is at that instruction
 *
 * All sites of an event read the same operands in the same order. */
#pragma once

#include "base/sampling.h"
#include "plan/binary.h"
#include "probeset/meaning.h"

enum operand_source {
    FROM_REGISTER,   /* `number` is the register's */
    FROM_STACK_SLOT, /* `number` counts words up from the stack pointer */
    FROM_MEMORY,     /* `offset` bytes from where the register `number` points */
    FROM_CONSTANT,   /* `number` is the value */
};

struct probe_operand {
    enum operand meaning;
    enum operand_source source;
    int64_t number;
    unsigned bits;
    bool is_signed;
    int offset;
};

struct probe_site {
    const struct binary *binary;
    uint64_t offset; /* in the file */
    struct probe_operand operands[OPERAND_COUNT];
    size_t operand_count;
};

struct probe_event {
    char name[EVENT_NAME_SIZE];
    enum role role;
    enum phase phase;
    bool is_return_probe; /* a return may instead be seen by probes on `ret` instructions */
    bool is_shared;       /* by the known allocators, which never call each other */
    bool is_frequent;     /* it is expected to make most of the calls */
    ARRAY(struct probe_site) sites;
};

/* A function of the heap in a sampling plan, which has no events for it: gate/ makes those. */
struct gated_function {
    char name[EVENT_NAME_SIZE];
    const struct binary *binary;
    uint64_t address;
    uint64_t probed_at; /* where a plan that does not sample has its entry probe */
    unsigned allocator; /* equal for the functions of one */
    enum role role;
    unsigned size, elements, pointer; /* argument positions, or 0; the handle or the out-pointer */
    bool throws;
};

typedef ARRAY(struct probe_event) event_array;

struct plan {
    event_array events; /* those that release come first */
    struct sampling sampling;
    ARRAY(struct gated_function) gated;
    struct warnings notes; /* what was chosen */
    struct warnings warnings;
    /* A constant: the name of the first that is traced, or NULL. Among several programs, one that
     * is not glibc's goes before that. */
    const char *allocator;
    bool may_walk_heap; /* in some program the first is one that a scan knows */
    bool traces_heap;
    bool risks_crash;      /* as the user allowed */
    bool misses_allocator; /* one that is there, but has no names */
};

static inline bool plan_has_return_probes(const struct plan *plan)
{
    ARRAY_FOR_EACH(event, &plan->events)
        if (event->is_return_probe)
            return true;
    return false;
}

static inline bool event_wants_stack(const struct probe_event *event)
{
    return event->phase == PHASE_RETURN && role_acquires(event->role);
}

/* Losing one of these could make a false leak. */
static inline bool event_releases(const struct probe_event *event)
{
    return event->phase == PHASE_ENTRY && role_releases(event->role);
}
