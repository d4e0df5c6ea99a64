/* A process that is held still in order to be changed: its memory, and its threads' registers. */
#pragma once

#include "process/hold/hold.h"
#include "process/proc.h"

struct resting_thread {
    int32_t tid;
    struct thread_registers registers; /* only `ip` and `sp`, if it is asleep */
    bool is_asleep;
    bool is_occupied; /* it stopped on its way to take a signal, or inside clone */
};

struct held {
    int32_t pid, tid; /* the second is of a living thread */
    nanoseconds since;
    struct hold *hold; /* NULL if the calling thread has stopped it itself */
    int memory;
    struct proc_maps maps;
    ARRAY(struct resting_thread) threads;
};

typedef struct error *held_work(struct held *held, void *context);

enum way_of_change {
    CHANGE_BY_WRITING,
    CHANGE_BY_ERRAND, /* for which one of its threads must be stopped, and not merely asleep */
};

/* Holds the process for `work`. If that fails with the code EAGAIN, the process runs on for a
 * moment and is held again, for up to two seconds. The code is ESRCH if the process has gone. */
struct error *change_process(int32_t pid, nanoseconds timeout, enum way_of_change way,
                             held_work *work, void *context) MUST_CHECK;
/* For one that the calling thread has stopped itself, with PTRACE_INTERRUPT. */
struct error *change_stopped_process(int32_t pid, held_work *work, void *context) MUST_CHECK;
/* Gives it the code EAGAIN. */
struct error *for_now(struct error *error) MUST_CHECK;

bool held_read(const struct held *held, uint64_t address, void *into, size_t size);
/* Fails for now if a thread has woken, which only one without a trap can do unhindered. */
struct error *held_check(const struct held *held) MUST_CHECK;
/* Within one page, it writes all or nothing, even if we are killed. */
struct error *held_write(const struct held *held, uint64_t address, const void *bytes, size_t size)
    MUST_CHECK;
struct error *held_reread_maps(struct held *held) MUST_CHECK;

/* Returns waitid's si_status, and leaves the stop as it is. -1 if the thread ends or is late. */
int wait_for_stop(int32_t tid, nanoseconds deadline);
