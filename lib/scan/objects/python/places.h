/* Names the places where a Python program keeps things: `app.SESSIONS`, `app.Client.all`,
 * `app.server.clients`, `app.main.<locals>.seen`. That goes by the program's structure alone, so
 * every scan has the same names.
 *
 * An object gets the shortest name that it has, and among those the one in the module that finished
 * its import first, which is where it was defined. */
#pragma once

#include "scan/objects/python/heap.h"

/* After the census. */
void name_places(struct python_heap *heap);
