/* Finds a leak among garbage that has the same stack, as in an interpreter, by its sizes. */
#pragma once

#include "findings/judging.h"

/* After the sites have been judged whole. A site is split where the sizes that it keeps are a
 * leak by themselves, and then has the verdict of that part. */
void split_by_size(struct findings *findings, const struct judging *judging);
