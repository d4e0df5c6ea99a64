/* The closing report of a watch: how each gauge went, what piled up, and what to try next. */
#pragma once

#include "watch/watch.h"

void write_watch_summary(FILE *out, const struct watch *watch);
