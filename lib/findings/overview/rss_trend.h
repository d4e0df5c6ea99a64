/* Whether RSS grew during the window, and whether what was traced can account for that. */
#pragma once

#include "findings/findings.h"
#include "replay/replay.h"

/* `findings` is NULL for a trace in which no probe fired. */
struct rss_trend measure_rss_trend(const struct replay *replay, const struct findings *findings);
