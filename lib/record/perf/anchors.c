#include "record/perf/anchors.h"

#include "base/io/file.h"
#include "process/proc.h"

#include <unistd.h>

static bool anchor_thread(struct anchors *anchors, int32_t pid, int32_t tid)
{
    size_t before = anchors->list.count;
    ARRAY_FOR_EACH(channel, anchors->channels) {
        struct perf_event_attr attr =
            ring_event_attributes(PERF_TYPE_TRACEPOINT, channel->attr.config);
        attr.disabled = true;
        int descriptor = open_perf_event(&attr, tid, ANY_CPU);
        if (descriptor >= 0)
            ARRAY_PUSH(&anchors->list, (struct anchor){pid, tid, descriptor});
    }
    return anchors->list.count > before;
}

static void anchor_other_thread(struct anchors *anchors, int32_t pid, int32_t exiting)
{
    AUTO_FREE pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads)
        if (*tid != exiting && anchor_thread(anchors, pid, *tid))
            return;
}

static void anchor_process(struct anchors *anchors, int32_t pid)
{
    if (!anchor_thread(anchors, pid, pid))
        anchor_other_thread(anchors, pid, pid);
}

/* The new anchors come before the old ones go. */
static void hand_over(struct anchors *anchors, int32_t exiting)
{
    bool has_heir = false;
    for (size_t i = anchors->list.count; i-- > 0;) {
        struct anchor anchor = anchors->list.items[i];
        if (anchor.tid != exiting)
            continue;
        if (!has_heir)
            anchor_other_thread(anchors, anchor.pid, exiting);
        has_heir = true;
        close(anchor.descriptor);
        ARRAY_REMOVE_UNORDERED(&anchors->list, i);
    }
}

void anchors_start(struct anchors *anchors, const channel_array *channels, int32_t pid)
{
    anchors->channels = channels;
    anchor_process(anchors, pid);
}

void anchors_follow_task(struct anchors *anchors, uint32_t type, const struct perf_task *task)
{
    if (!anchors->channels)
        return;
    /* An exit frees anchors, which would hide the shortage from a later look. */
    anchors->ran_out_of_descriptors |= descriptors_are_running_out();
    if (type == PERF_RECORD_EXIT)
        hand_over(anchors, task->tid);
    else if (task->pid != task->parent_pid && time_now() - task->time < SECOND)
        anchor_process(anchors, task->pid); /* any later, the pid may be a stranger's */
}

void anchors_stop(struct anchors *anchors)
{
    ARRAY_FREE_EACH(anchor, &anchors->list, close(anchor->descriptor));
    anchors->channels = NULL;
}
