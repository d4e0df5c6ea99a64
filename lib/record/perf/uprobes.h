/* Installs and removes probe definitions. They are shared by the whole machine, so perf-leak keeps
 * to groups of its own:
 *
 *     perfleak_pHHHHHHHH   made by `probe`, named after its content, and kept until removed
 *     perfleak_rHHHHHHHH   made by `record`, for one run; its events are channels
 *
 * $PERF_LEAK_GROUP replaces "perfleak". The kernel refuses to delete a probe that is in use, which
 * is what tells a live recording's probes from a killed one's.
 *
 * This is the only code that knows the syntax of uprobe_events. */
#pragma once

#include "plan/plan.h"

#include <stdio.h>

enum group_kind {
    GROUP_KEPT = 'p',
    GROUP_RECORDING = 'r'
};

struct probe_group {
    char name[EVENT_NAME_SIZE];
    enum group_kind kind;
};

/* What our groups' names begin with. */
const char *uprobes_owner(void);

/* Fails, with the remedy, unless we may define uprobes here. */
struct error *uprobes_check(void) MUST_CHECK;

struct error *group_for_plan(const struct plan *plan, enum group_kind kind,
                             struct probe_group *group) MUST_CHECK;

/* All or nothing. A group that is already whole is left as it is. */
struct error *uprobes_install(const struct plan *plan, const struct probe_group *group) MUST_CHECK;
/* The error's code is EBUSY if the probes are in use. */
struct error *uprobes_remove(const char *group) MUST_CHECK;
/* Removes what `probe` installed and what killed recordings left. */
struct error *uprobes_remove_all(size_t *removed) MUST_CHECK;
/* Removes what killed recordings left, unless another recording is just starting. Adds the
 * number of sites to `removed`, unless that is NULL. */
void uprobes_sweep(size_t *removed);

/* Keeps others from sweeping until the returned descriptor is closed: hold it from installing
 * until the events are open. */
int uprobes_hold_off_sweeps(void);

/* Both write lines in the syntax of uprobe_events. */
void uprobes_print_plan(FILE *out, const struct plan *plan, const struct probe_group *group);
struct error *uprobes_print_installed(FILE *out) MUST_CHECK;

/* One of the files in tracefs's events folder, or "". */
char *uprobes_read_header(const char *name);
