#include "record/perf/anchors.h"

#include "process/proc.h"

#include <unistd.h>

struct anchored_process {
    int32_t pid, tid;
    ARRAY(int) descriptors;
};

static bool try_thread(struct anchors *anchors, int32_t pid, int32_t tid)
{
    struct anchored_process process = {.pid = pid, .tid = tid};
    ARRAY_FOR_EACH(tracepoint, &anchors->tracepoints->list) {
        struct perf_event_attr attr =
            ring_event_attributes(PERF_TYPE_TRACEPOINT, tracepoint->attr.config);
        attr.disabled = true;
        int descriptor = open_perf_event(&attr, tid, ANY_CPU);
        if (descriptor >= 0)
            ARRAY_PUSH(&process.descriptors, descriptor);
    }
    if (process.descriptors.count > 0)
        ARRAY_PUSH(&anchors->processes, process);
    return process.descriptors.count > 0;
}

static void add_to_any_thread(struct anchors *anchors, int32_t pid, int32_t exiting)
{
    pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads)
        if (*tid != exiting && try_thread(anchors, pid, *tid))
            break;
    ARRAY_FREE(&threads);
}

void anchors_add(struct anchors *anchors, int32_t pid)
{
    if (!try_thread(anchors, pid, pid))
        add_to_any_thread(anchors, pid, pid);
}

static void release(struct anchored_process *process)
{
    ARRAY_FOR_EACH(descriptor, &process->descriptors)
        close(*descriptor);
    ARRAY_FREE(&process->descriptors);
}

void anchors_note_exit(struct anchors *anchors, int32_t tid)
{
    for (size_t i = 0; i < anchors->processes.count; i++) {
        struct anchored_process process = anchors->processes.items[i];
        if (process.tid == tid) {
            ARRAY_SPLICE(&anchors->processes, i, 1, 0);
            add_to_any_thread(anchors, process.pid, tid);
            release(&process);
            return;
        }
    }
}

void anchors_deinit(struct anchors *anchors)
{
    ARRAY_FOR_EACH(process, &anchors->processes)
        release(process);
    ARRAY_FREE(&anchors->processes);
}
