/* The one budget for all that a recording holds in bulk: the kernel's rings, and the backlog of
 * records that wait to be written. The target is short of memory, or nobody would be tracing it,
 * and it may share its machine or its control group with us. */
#pragma once

#include "process/proc.h"
#include "record/perf/ring.h"

struct budget {
    uint64_t rings[LANE_COUNT]; /* on each CPU; powers of two */
    uint64_t backlog;
};

/* What we may take here and now. */
uint64_t memory_allowance(void);

/* Fails unless each of the processes has room for the copies of its code's pages that probes make.
 * Sets `least` to the share of each in the tightest place. */
struct error *check_room_in_targets(const pid_array *pids, uint64_t *least) MUST_CHECK;

struct ring_needs {
    uint64_t snapshot_size; /* 0 without snapshots */
    uint64_t chosen_size;   /* of the ring for allocations, if the user chose it; else 0 */
    uint64_t cpus;
    bool may_spill; /* it would not come too late */
};

/* Only a chosen size may exceed the allowance. Fails if not even the smallest rings fit. */
struct error *budget_divide(uint64_t allowance, struct ring_needs needs, struct budget *budget)
    MUST_CHECK;
/* All is pinned if the user chose the size, or if it may not spill. */
struct buffer_shape budget_shape(const struct budget *budget, struct ring_needs needs,
                                 enum lane lane);
