/* What `hunt` shows on standard error while it runs. On a terminal that is a status line with the
 * leading findings below it, and otherwise one line as tracing begins. */
#pragma once

#include "hunt/hunt.h"

struct hunt_observer hunt_view_open(void);
/* Leaves the terminal as it was. */
void hunt_view_close(void);
