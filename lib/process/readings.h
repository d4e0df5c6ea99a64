/* The kernel's counters for a service over time, and the limits that they may reach. */
#pragma once

#include "base/io/cgroup.h"
#include "process/charge.h"
#include "process/service.h"

#include <pthread.h>

/* Recordings keep these numbers. */
enum limit_kind {
    LIMIT_UNKNOWN,
    LIMIT_MACHINE,
    LIMIT_CGROUP,
    LIMIT_GIVEN,
    LIMIT_ADDRESSES, /* RLIMIT_AS or RLIMIT_DATA, which count what is mapped and not what is used */
    LIMIT_KINDS
};

struct reading {
    nanoseconds time;               /* by base/io/clock.h */
    uint64_t bytes[MEMORY_CLASSES]; /* with each page counted once */
    uint64_t forked;                /* what counting anonymous pages once has left out */
    nanoseconds work; /* how long they have been busy, with the children that they reaped */
    uint64_t processes;
    struct allowance
        addresses; /* of the process with the least room, which falls even if unlimited */
};

/* All zeros is none. */
struct readings {
    ARRAY(struct reading) list;
    enum limit_kind limit_kind;
    struct allowance memory; /* at the first reading, before perf-leak took any */
};

uint64_t reading_total(const struct reading *reading);

/* Reads them on a thread of its own, in bounded space and in a twentieth of the time at most.
 * Set the first three members and leave the rest zero. */
struct meter {
    const struct service *service;
    uint64_t given_limit;                         /* or 0 */
    struct own_memory (*own_memory)(int32_t pid); /* may be NULL */

    struct readings readings;
    nanoseconds period, busy_time;
    pthread_t thread;
    pthread_mutex_t lock;
    int stop;
    bool is_running;
};

/* It must not move afterwards. */
void meter_start(struct meter *meter);
/* Up to the first that is later than `until`. The caller frees their list. */
struct readings meter_copy(struct meter *meter, nanoseconds until);
void meter_deinit(struct meter *meter);

/* Call it before a child of our own making is born, and after it has gone. No meter takes a reading
 * in between, since the child shares the service's pages and causes copies. */
void note_own_fork(void);
