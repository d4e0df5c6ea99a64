/* Describes every probe that a request needs, without installing any. */
#pragma once

#include "plan/target.h"
#include "probeset/probe_set.h"

/* For the recorder's filters. In the file it gives its place to how the stack ended. */
#define STACK_POINTER_FIELD "sp"

struct probe_request {
    ARRAY(const char *) sets; /* built-in names and files; with no pairs either, the heap */
    ARRAY(const char *) pairs;
    const char *mark;
    const char *allocator;
    bool risks_crash;  /* go on where a return probe may kill the target */
    bool for_recorder; /* end each return that has a stack with STACK_POINTER_FIELD */
};

struct probe_site {
    const struct binary *binary;
    uint64_t offset;
    char *fields; /* in the syntax of uprobe_events */
};

struct probe_event {
    char name[EVENT_NAME_SIZE];
    enum role role;
    enum phase phase;
    bool is_return_probe; /* a return may instead be seen by probes on `ret` instructions */
    bool is_shared;       /* by the known allocators, which never call each other */
    ARRAY(struct probe_site) sites;
};

struct plan {
    ARRAY(struct probe_event) events; /* those that release come first */
    struct warnings notes;            /* what was chosen */
    struct warnings warnings;
    bool traces_heap;
    bool misses_allocator; /* one that is there, but has no names */
};

/* `plan` needs plan_deinit whatever the outcome, and must not outlive the target. */
struct error *plan_probes(struct plan *plan, struct target *target,
                          const struct probe_request *request) MUST_CHECK;
void plan_deinit(struct plan *plan);

static inline bool event_wants_stack(const struct probe_event *event)
{
    return event->phase == PHASE_RETURN && role_acquires(event->role);
}

/* Losing one of these could make a false leak. */
static inline bool event_releases(const struct probe_event *event)
{
    return event->phase == PHASE_ENTRY && role_releases(event->role);
}
