/* The process that each traced thread belongs to. A probe's own data names only the thread, and
 * having the kernel add the process to every sample would cost the target a twentieth more. */
#pragma once

#include <stdint.h>

struct thread_table {
    int32_t *process_of; /* by thread id; 0 where unknown */
};

void thread_table_init(struct thread_table *table);
void thread_table_deinit(struct thread_table *table);

/* A `pid` of 0 forgets the thread, as its id may be used again. */
void thread_table_set(struct thread_table *table, int32_t tid, int32_t pid);
/* Asks /proc about a thread whose birth went unreported, and returns 0 if it is gone. */
int32_t thread_table_process(struct thread_table *table, int32_t tid);
