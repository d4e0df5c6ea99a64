/* Stored scans as bytes. Each is its length, a version, and then its members in order: numbers in
 * LEB128, and texts with a NUL. Recordings are kept, so a change of members needs a new version,
 * and the old ones must still be read. */
#pragma once

#include "base/cursor.h"
#include "scan/stored/stored.h"

/* Appends one. It leaves the scan as it is. */
void encode_scan(struct stored_scan *scan, byte_array *bytes);

/* Adds all that are whole and consistent, and warns of the others. The bytes are untrusted, but in
 * what is added every index is valid and the tables agree with the totals. */
void decode_scans(struct cursor bytes, stored_scans *scans, struct warnings *warnings);
