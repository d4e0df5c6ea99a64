/* Finds the sites that are parts of one operation, where samples cannot show that their blocks are
 * born together. A leak of an object, its name and its buffer may have three samples at each site,
 * too few to judge, and nine under the function that makes them all:
 *
 *     main - serve - add_user - new_user     3
 *                            |- strdup       3
 *                            `- new_buffer   3
 *                 `- log                     1
 *
 * From the outermost frame in, the sites stay together until they reach a function that really
 * divides their samples among its callees. A loop or a table of handlers is no such function. */
#pragma once

#include "findings/findings.h"

/* Sets the `branch` of each member that has old survivors and shares one with another. */
void find_branches(struct findings *findings);
