/* What `record` says on standard error while it runs and when it is done. */
#pragma once

#include "record/recorder.h"

/* For a struct recording_observer. */
void say_started(struct recording *recording);
void show_progress(struct recording *recording);
void warn_at_once(const char *warning);

void say_recording_outcome(struct recording *recording);
