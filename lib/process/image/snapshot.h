/* The ways in which a process's memory can be had. */
#pragma once

#include "base/error.h"
#include "base/units.h"

#define DEFAULT_MAX_PAUSE SECOND

/* Recordings keep these numbers. */
enum snapshot_way {
    SNAPSHOT_PAUSE,
    SNAPSHOT_FORK,
    SNAPSHOT_NONE, /* it runs meanwhile, so nothing is exact */
    SNAPSHOT_CORE,
    SNAPSHOT_AUTO, /* only asked for: a pause if that can be had, and else none */
};

static inline const char *snapshot_name(enum snapshot_way way)
{
    return (const char *const[]){"pause", "fork", "none", "core", "auto"}[way];
}

struct forking;

/* Makes a process fork. That writes to it, which is for gate/ alone. */
struct forker {
    /* Starts a thread in the process for that, which a hold must leave alone. */
    struct error *(*begin)(int32_t pid, nanoseconds max_pause, struct forking **forking,
                           int32_t *thread);
    /* At most once, while all other threads are held. */
    struct error *(*fork)(struct forking *forking, int32_t *child);
    /* After any `begin` that succeeded. Fails if the child did not last until now. */
    struct error *(*end)(struct forking *forking);
};

struct snapshot_options {
    enum snapshot_way way;
    nanoseconds max_pause;
    const struct forker *forker; /* for SNAPSHOT_FORK */
};
