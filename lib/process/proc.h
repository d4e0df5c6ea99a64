/* What /proc says about a process. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

typedef ARRAY(int32_t) pid_array;

/* Sorted, and empty if the process is gone. Threads that have exited are left out. */
pid_array proc_threads(int32_t pid);
/* Its threads and its children. */
pid_array proc_family(int32_t pid);
bool proc_has_exited(int32_t tid);
/* A thread through which the process's memory can be seen: the leader, unless it has exited. */
int32_t proc_live_thread(int32_t pid);

/* Whether this program sees the kernel's own process ids. */
bool proc_is_in_first_pid_namespace(void);

/* The number after "KEY:" in the status file; false if there is none. */
bool proc_status_number(int32_t pid, const char *key, uint64_t *number);
/* The rest of that line, which the caller frees; NULL if there is none. */
char *proc_status_text(int32_t pid, const char *key);
/* Whether the process's first thread is ending or has ended, and has not been waited for. If that
 * is the whole process's end, `status` is set as wait(2) will give it. */
bool proc_is_exiting(int32_t pid, uint32_t *status);
/* What the machine could give without swapping; 0 if unknown. */
uint64_t proc_available_memory(void);
/* 0 if the process is gone. */
uint64_t proc_rss(int32_t pid);
/* The caller frees it; "" if the thread is gone. */
char *proc_comm(int32_t tid);
/* The stack pointer with which the process's program began; 0 if unknown. */
uint64_t proc_stack_base(int32_t pid);
/* For reading, with addresses as offsets; -1 if that is not allowed. */
int proc_open_memory(int32_t tid);

struct proc_mapping {
    uint64_t start, end, file_offset, inode;
    bool is_executable;
    const char *path; /* "" if anonymous */
};

struct proc_maps {
    ARRAY(struct proc_mapping) mappings;
    char *text;
};

struct error *proc_read_maps(int32_t tid, struct proc_maps *maps) MUST_CHECK;
void proc_maps_deinit(struct proc_maps *maps);

/* Opens the very file behind a mapping, even if it was replaced or is in a container; else -1. */
int proc_open_mapped(int32_t tid, const struct proc_mapping *mapping);
