/* Whether the traced process has ended, and how. It is seldom our child, so that takes a look at
 * /proc before its parent has waited for it, or else Linux 6.15. */
#pragma once

#include "base/io/ending.h"

struct target_end {
    int32_t pid;
    int descriptor;  /* a pidfd, or -1 */
    uint32_t status; /* ENDING_UNKNOWN until it is known */
};

void target_end_init(struct target_end *end, int32_t pid);
void target_end_deinit(struct target_end *end);

/* Call it at once when there is a sign of an end. Returns whether it has come. */
bool target_end_look(struct target_end *end, bool has_no_events_left);
