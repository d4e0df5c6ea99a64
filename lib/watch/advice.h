/* The closing report of a watch: how each gauge went, and which command would find the cause. */
#pragma once

#include "watch/watch.h"

void write_watch_advice(FILE *out, const struct watch *watch);
