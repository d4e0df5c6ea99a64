/* Takes processes into a recording: those that it begins with, and those that turn up later. */
#pragma once

#include "record/state.h"

void list_processes(struct recorder *recorder);
void check_for_debuggers(struct recorder *recorder);
/* Of processes that have just been attached to. The file may be cut short later. */
void report_first_gaps(struct recorder *recorder, const pid_array *pids, nanoseconds time);
/* The kernel reports their new mappings already, so none can fall between it and /proc. */
struct error *connect_processes(struct recorder *recorder, const pid_array *pids) MUST_CHECK;
void adopt_newcomers(struct recorder *recorder);
