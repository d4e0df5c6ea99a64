/* What only the kernel's own record of a thread tells: the registers of one that is asleep, and any
 * thread's signal stack. A BPF iterator copies them out, which the thread cannot notice. That takes
 * root and Linux 6.1 with BTF. */
#pragma once

#include "base/array.h"

struct task_record {
    uint64_t signal_stack, thread_pointer;
    uint64_t vectors[16]; /* those that a call preserves, on a processor that has any */
    uint64_t general[34]; /* as NT_PRSTATUS begins; they are current only while it is asleep */
};

typedef ARRAY(struct task_record) task_records;

/* The first call takes some milliseconds, and 7 MiB for a moment. */
bool task_records_are_readable(void);
/* One for each thread, in no order; none if they cannot be read. */
task_records read_task_records(int32_t pid);
