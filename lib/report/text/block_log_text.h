/* What `follow` prints. */
#pragma once

#include "findings/block_log.h"

#include <stdio.h>

/* One line for each event, and under it the stack if the trace has one. */
void write_block_log(FILE *out, struct block_log *log);
