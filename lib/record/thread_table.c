#include "record/thread_table.h"

#include "process/proc.h"

#include <sys/mman.h>

/* The most that pid_max can be. */
#define THREAD_ID_LIMIT (UINT32_C(1) << 22)
#define TABLE_SIZE (THREAD_ID_LIMIT * sizeof(int32_t))

void thread_table_init(struct thread_table *table)
{
    table->process_of = must_exist(map_sparse_memory(TABLE_SIZE));
}

void thread_table_deinit(struct thread_table *table)
{
    munmap(table->process_of, TABLE_SIZE);
}

void thread_table_set(struct thread_table *table, int32_t tid, int32_t pid)
{
    if ((uint32_t)tid < THREAD_ID_LIMIT)
        table->process_of[tid] = pid;
}

int32_t thread_table_process(struct thread_table *table, int32_t tid)
{
    if ((uint32_t)tid < THREAD_ID_LIMIT && table->process_of[tid] != 0)
        return table->process_of[tid];
    int32_t pid = (int32_t)proc_status_number(tid, "Tgid");
    thread_table_set(table, tid, pid);
    return pid;
}
