/* An observation as bytes: a series of items, each a scan or the readings. An item is its length, a
 * version and its members: numbers in LEB128, and texts with a NUL. The members of version 1 come
 * in a fixed order. All since are fields with a tag and a length, which a reader may pass over, so
 * a new one needs no new version. */
#pragma once

#include "base/cursor.h"
#include "scan/snapshots/stored.h"

/* These append, and leave their argument as it is. */
void encode_scan(struct stored_scan *scan, byte_array *bytes);
void encode_observation(struct observation *observation, byte_array *bytes);

/* Adds all items that are whole and consistent, and warns of the others. The bytes are untrusted,
 * but in what is added every index is valid and the tables agree with the totals. */
void decode_observation(struct cursor bytes, struct observation *observation,
                        struct warnings *warnings);
