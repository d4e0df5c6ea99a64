/* Works out what a thread's seccomp filters would do with a system call, before it makes one. */
#pragma once

#include "base/error.h"

#include <linux/seccomp.h>

/* The thread must be held. Fails, with the reason, unless every filter lets the call through. */
struct error *check_seccomp(int32_t tid, const struct seccomp_data *call, const char *name)
    MUST_CHECK;

struct sock_filter;

/* What one filter returns. What is not understood kills. */
uint32_t run_seccomp_filter(const struct sock_filter *filter, size_t length,
                            const struct seccomp_data *call);
