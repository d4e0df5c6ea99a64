/* The gates of one recording. docs/internals/sampling.md explains them, and why each step is safe.
 *
 * A gate is a few pages of our code in the target, through which the allocator's functions are led.
 * It lets nearly all calls straight through, and takes the few that are sampled past a uprobe.
 *
 *     a running process:  gates_map   (define the probes)   gates_arm   gates_set_open
 *     a command:          gates_make  (define the probes)   gates_set_open   gates_launch
 *
 * The probes' definitions thus exist whenever code is patched, and tell the next run if we die. */
#pragma once

#include "gate/file.h"

struct gate {
    struct binary file; /* only its path, descriptor and status are set, for the probes */
    const struct blueprint *blueprint;
    struct manifest manifest;
};

/* Set the first four members and leave the rest zero. */
struct gates {
    const struct plan *plan;
    const char *owner;   /* see sweep_gates */
    nanoseconds timeout; /* for a process to stop */
    uint64_t room;       /* how much more memory each process can be charged with */

    blueprint_array blueprints;
    uint64_t table_size;       /* how many places of the table are in use */
    ARRAY(struct gate *) list; /* processes that have inherited one share it */
    bool has_armed;
    nanoseconds longest_pause;
};

struct error *gates_init(struct gates *gates) MUST_CHECK;
/* Changes nothing in any process: see gates_remove. */
void gates_deinit(struct gates *gates);

/* Gives the process a gate for each allocator, or takes over one that an earlier run left. */
struct error *gates_map(struct gates *gates, int32_t pid) MUST_CHECK;
/* Patches a process that has its gates, unless it has inherited the patches too. */
struct error *gates_arm(struct gates *gates, int32_t pid) MUST_CHECK;

struct error *gates_make(struct gates *gates) MUST_CHECK;
/* For a command that the calling thread traces, and that is stopped at its exec. It runs until it
 * has its allocators, and is then mapped and armed before any of its own code has run. */
struct error *gates_launch(struct gates *gates, int32_t pid) MUST_CHECK;

void gates_set_open(const struct gates *gates, bool is_open);
/* Whether any has this setting of layout.h. */
bool gates_have_flag(const struct gates *gates, unsigned setting);
/* Whether somebody's breakpoint keeps calls in this process from reaching their gate. */
bool gates_are_bypassed(const struct gates *gates, int32_t pid);

/* Restores the code of every process that has one of them. Returns false if it has had to warn. */
bool gates_remove(const struct gates *gates, struct warnings *warnings);
