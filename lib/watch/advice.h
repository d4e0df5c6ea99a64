/* What to make of the gauges that rose, and which command would find the cause. */
#pragma once

#include "watch/watch.h"

/* Has something to say of any gauge that is growing, and denies growth only if none is. */
void write_watch_advice(FILE *out, const struct watch *watch,
                        const struct trend trends[GAUGE_COUNT]);
