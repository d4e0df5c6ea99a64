/* Turns the signals that end a program into a descriptor, for as long as probes are in place. */
#pragma once

#include <stdbool.h>

/* Blocks them, and returns a descriptor that is readable while one is pending. */
int catch_ending_signals(void);
/* Forgets those that are pending, and returns whether there were any. */
bool take_ending_signals(int descriptor);
/* From now on the next one ends the program. */
void release_ending_signals(int descriptor);
