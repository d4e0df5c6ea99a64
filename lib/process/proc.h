/* What /proc says about a process, and the one parser of its files. A process may end at any
 * moment, so each function says what it gives for one that is gone. */
#pragma once

#include "base/error.h"
#include "base/io/kernel_file.h"

/* Like any array it can be AUTO_FREE, since its first member is its items. */
typedef ARRAY(int32_t) pid_array;

/* Fails unless it is the id of a process. The error's code is ESRCH if there is none. */
struct error *proc_check_process(int32_t pid) MUST_CHECK;

/* All zeros if it is gone. The times are of all its threads and of the children that it has waited
 * for, and are counted in ticks of 10 ms. */
struct proc_stat {
    int32_t parent;
    nanoseconds birth; /* by CLOCK_BOOTTIME */
    nanoseconds user_time, system_time;
    bool is_busy; /* its first thread runs, or waits for a CPU or the disk */
};

struct proc_stat proc_read_stat(int32_t pid);
/* The longest that one of its threads has waited for a CPU; 0 if the kernel does not count that. */
nanoseconds proc_time_queued(int32_t pid);
/* Its CPU time less what the kernel's ticks have seen of it, in seconds. Only they tell user time
 * from system time, and the rest is divided as those that came before were. */
double proc_time_between_ticks(int32_t pid);
/* How long this one thread has run. */
nanoseconds proc_thread_time(int32_t pid, int32_t tid);

/* Sorted, and empty if the process is gone. Threads that have exited are left out. */
pid_array proc_threads(int32_t pid);
pid_array proc_children(int32_t pid);
/* Its threads and its children. */
pid_array proc_family(int32_t pid);
bool proc_has_exited(int32_t tid);
/* Whether it is one of an io_uring's, which never leave the kernel. */
bool proc_is_kernel_worker(int32_t tid);
/* A thread through which the process's memory can be seen: the leader, unless it has exited. */
int32_t proc_live_thread(int32_t pid);

/* Whether this program sees the kernel's own process ids. */
bool proc_is_in_first_pid_namespace(void);

/* The text of the status file, which the caller frees; "" if the thread is gone. */
char *proc_thread_status(int32_t tid);
/* The number after "KEY:" in the status file; 0 if there is none. */
uint64_t proc_status_number(int32_t pid, const char *key);
/* Whether the rest of that line holds the word. */
bool proc_status_mentions(int32_t pid, const char *key, const char *word);
/* Whether the process's first thread is ending or has ended, and has not been waited for. If that
 * is the whole process's end, `status` is set as wait(2) will give it. */
bool proc_is_exiting(int32_t pid, uint32_t *status);
/* False if it has ended, or is a kernel thread. All of it may be swapped out. */
bool proc_has_memory(int32_t pid);
/* Whether it has ended, or has been sent SIGKILL. */
bool proc_is_killed(int32_t pid);
/* The soft limit of that name, such as "Max processes"; UINT64_MAX if there is none. Unlike
 * prlimit, it works for anybody's process. */
uint64_t proc_limit(int32_t pid, const char *name);
/* 0 if the process is gone. */
uint64_t proc_rss(int32_t pid);
/* The caller frees it; "" if the thread is gone. */
char *proc_comm(int32_t tid);
/* The stack pointer with which the process's program began; 0 if unknown. */
uint64_t proc_stack_base(int32_t pid);
/* One of its binary files: "mem", whose offsets are addresses, or "auxv". -1 if not allowed. */
int proc_open(int32_t tid, const char *name);
/* A duplicate of one of its descriptors; -1 if not allowed, or before Linux 5.6. */
int proc_take_descriptor(int32_t pid, int descriptor);

struct proc_mapping {
    uint64_t start, end, file_offset, inode;
    bool is_executable;
    struct span permissions;
    const char *path; /* "" if anonymous */
};

struct proc_maps {
    ARRAY(struct proc_mapping) mappings;
    char *text;
};

struct error *proc_read_maps(int32_t tid, struct proc_maps *maps) MUST_CHECK;
void proc_maps_deinit(struct proc_maps *maps);
/* NULL if the address is not mapped. */
const struct proc_mapping *proc_mapping_at(const struct proc_maps *maps, uint64_t address);

/* Opens the very file behind a mapping, even if it was replaced or is in a container; else -1. */
int proc_open_mapped(int32_t tid, const struct proc_mapping *mapping);

/* The parser's pieces, for a caller that holds a process by its folder. `folder` and `name` are as
 * for openat(2), and an int is 0 or an errno. */

typedef void proc_line_handler(void *context, const char *line);
/* Holds one line at a time, as smaps may be huge. */
int proc_read_lines(int folder, const char *name, proc_line_handler *handle, void *context);
/* Adds the entries of a folder such as "task" or "fd". */
int proc_list_numbers(int folder, const char *name, pid_array *numbers);
/* Like proc_find_number, for a set of signals. */
uint64_t proc_find_signals(const char *text, const char *key);

/* In such a set. 0 is no signal. */
static inline uint64_t signal_bit(int signal)
{
    return signal ? UINT64_C(1) << (signal - 1) : 0;
}

/* A line of maps, or one that begins an entry of smaps. `mapping` points into it. */
bool proc_parse_mapping(const char *text, struct proc_mapping *mapping);
