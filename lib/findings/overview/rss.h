/* How RSS grew, and how much of that the traced blocks explain. */
#pragma once

#include "findings/findings.h"

void compare_with_rss(struct findings *findings);
