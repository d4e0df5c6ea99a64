/* What `record` says on standard error while it runs and when it is done. */
#pragma once

#include "record/recorder.h"

extern const struct recording_observer status_observer;

void say_recording_outcome(struct recording *recording);
