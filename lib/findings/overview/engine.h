/* Recognizes interpreters and virtual machines by their files. */
#pragma once

#include "findings/overview/overview.h"
#include "replay/replay.h"

/* That of the process which grew the most. Go has no file name of its own, so it is recognized only
 * if `may_open_files`. */
enum engine recognize_engine(struct replay *replay, bool may_open_files);
