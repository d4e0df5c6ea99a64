/* The account of a traced service, and its conclusion. */
#pragma once

#include "findings/findings.h"
#include "replay/replay.h"

/* Before the verdicts, which the kernel's trend bears on. `readings` may be NULL for the trace's.
 */
void open_account(struct findings *findings, struct replay *replay,
                  const struct readings *readings);
/* After the findings are ranked. */
void close_account(struct findings *findings, const struct replay *replay);
/* After the overview has the other resources. */
void conclude_from_findings(struct findings *findings, bool another_resource_leaks);

/* For a trace in which no probe fired. */
struct memory_trend trend_of_rss(const struct replay *replay);
