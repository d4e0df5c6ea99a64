/* The command that `record` starts. It is forked first, so that it inherits nothing of the
 * recorder's limits, priority or signal handling, and waits to be let go. If the recorder fails or
 * dies before that, the command is never run. */
#pragma once

#include "base/error.h"

struct child {
    int32_t pid;       /* 0 if there is none */
    int channel;       /* -1 once it has been let go */
    bool stays_traced; /* `at_exec` may set it, and must then answer all later stops */
    bool has_ended;
    int status;
};

/* With `keeps_off_stdout` its standard output goes to standard error. */
struct error *child_fork(struct child *child, char *const *command, bool keeps_off_stdout)
    MUST_CHECK;
/* Returns once the exec has happened. Where ptrace allows, `at_exec`, if any, is called when the
 * new program is loaded and has not yet run; its error is passed on, and the command runs all the
 * same. */
struct error *child_release(struct child *child, struct error *(*at_exec)(void *context),
                            void *context) MUST_CHECK;
/* Whether it has ended; never waits. */
bool child_has_ended(struct child *child);
/* "exited with status 3", "is still running as process 4711", ... The caller frees it. */
char *child_describe(struct child *child);
/* A child that has been let go is left alone. */
void child_deinit(struct child *child);
