/* A lost block is a fault for certain, so all that is left to ask is whether more will follow. That
 * takes far less evidence than telling a leak from a cache. */
#pragma once

#include "findings/cause/code.h"
#include "findings/findings.h"

/* Marks the members that keep losing blocks, and makes them leaks. */
void judge_lost_blocks(struct findings *findings, struct code_index *code);
