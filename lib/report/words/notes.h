/* The hints and caveats that close a report. */
#pragma once

#include "findings/findings.h"

/* Each is printable, and in whole sentences. */
typedef ARRAY(char *) note_array;

note_array list_notes(const struct findings *findings);
void notes_deinit(note_array *notes);

/* What was traced, and whether the trace is whole. */
char *describe_trust(const struct findings *findings);
