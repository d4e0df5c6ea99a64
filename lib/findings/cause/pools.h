/* Judges sites together where each alone is too small a piece to show the growth: a leak with a
 * stack for each path that leads to it, a line that the compiler copied, or a stack that a JIT
 * changed on the way. The members of a pool take its verdict and share its rate. */
#pragma once

#include "findings/cause/code.h"
#include "findings/judging.h"

/* After each member has a verdict of its own. */
void pool_sites(struct findings *findings, const struct judging *judging, struct code_index *code);
