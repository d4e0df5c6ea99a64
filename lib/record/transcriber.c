#include "record/transcriber.h"

void transcriber_init(struct transcriber *transcriber, struct attachment *attachment,
                      const struct tracepoints *tracepoints, struct warnings *warnings)
{
    *transcriber = (struct transcriber){
        .attachment = attachment,
        .writer = {.tracepoints = tracepoints},
        .start = UINT64_MAX,
        .stop = UINT64_MAX,
        .python = {&transcriber->unwinder, &transcriber->writer, attachment->events.channels,
                   .warnings = warnings},
    };
    live_unwinder_init(&transcriber->unwinder);
    number_set_add(&transcriber->processes, (uint64_t)attachment->pid);
    thread_table_init(&transcriber->threads);
}

void transcriber_deinit(struct transcriber *transcriber)
{
    python_frames_deinit(&transcriber->python);
    live_unwinder_deinit(&transcriber->unwinder);
    number_set_deinit(&transcriber->processes);
    thread_table_deinit(&transcriber->threads);
    ARRAY_FREE(&transcriber->writer.bytes);
}

static void transcribe_mapping(struct transcriber *transcriber, struct stamp stamp,
                               struct proc_mapping mapping)
{
    mapping.path = *mapping.path ? mapping.path : "//anon";
    const struct build_id *id =
        live_unwinder_map(&transcriber->unwinder, stamp.pid, stamp.tid, &mapping);
    perf_write_mapping(&transcriber->writer, stamp, &mapping, id);
    python_frames_note_modules(&transcriber->python);
}

static void transcribe_name(struct transcriber *transcriber, int32_t pid, int32_t tid)
{
    AUTO_FREE char *name = proc_comm(tid);
    perf_write_comm(&transcriber->writer, (struct stamp){.pid = pid, .tid = tid}, name, false);
}

void transcribe_existing(struct transcriber *transcriber, int32_t pid)
{
    number_set_intern(&transcriber->processes, (uint64_t)pid);
    transcribe_name(transcriber, pid, pid);
    AUTO_FREE pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads) {
        thread_table_set(&transcriber->threads, *tid, pid);
        if (*tid != pid)
            transcribe_name(transcriber, pid, *tid);
    }

    int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    ARRAY_FOR_EACH(mapping, &maps.mappings)
        if (mapping->is_executable)
            transcribe_mapping(transcriber, (struct stamp){.pid = pid, .tid = tid}, *mapping);
    python_frames_add_process(&transcriber->python, pid);
}

/* What the probe's own data holds is not sampled again, as each field costs the target time. */
static void complete_from_raw(struct transcriber *transcriber, const struct channel *channel,
                              struct perf_sample *sample)
{
    sample->address = cursor_u64_at(sample->raw, channel->address_offset);
    if (channel->attr.sample_type & PERF_SAMPLE_TID)
        return;
    sample->tid = (int32_t)cursor_u64_at(sample->raw, channel->thread_offset);
    sample->pid = thread_table_process(&transcriber->threads, sample->tid);
}

static void transcribe_sample(struct transcriber *transcriber, const struct ring *ring,
                              struct cursor body)
{
    const struct open_event *event =
        event_set_find(&transcriber->attachment->events, cursor_u64_at(body, 0));
    const struct channel *channel = event ? event->channel : NULL;
    if (!channel)
        return;
    struct perf_sample sample;
    if (!perf_parse_sample(&channel->attr, body, &sample) || sample.time < transcriber->start ||
        sample.time > transcriber->stop)
        return;
    complete_from_raw(transcriber, channel, &sample);
    const struct tracepoint *tracepoint =
        tracepoint_of_sample(transcriber->writer.tracepoints, channel, sample.raw);
    /* Booked to the wrong process, a block would never meet its free. */
    if (sample.pid == 0 || !tracepoint) {
        transcriber->dropped[ring->lane]++;
        transcribe_loss(transcriber, ring->lane, sample.time, 1);
        return;
    }

    sample.cpu = ring->cpu;
    const struct walk *stack =
        channel->has_stack ? live_unwind(&transcriber->unwinder, tracepoint, &sample) : NULL;
    if (stack)
        stack = with_python_frames(&transcriber->python, stack,
                                   (struct stamp){sample.pid, sample.tid, sample.time, sample.cpu},
                                   (uint32_t)cursor_u64_at(sample.raw, channel->thread_offset));
    perf_write_sample(&transcriber->writer, tracepoint, &sample, stack);
    number_set_intern(&transcriber->processes, (uint64_t)sample.pid);
    transcriber->hits++;
    hit_gauge_note(&transcriber->gauge, sample.tid, sample.time, channel->kind != CHANNEL_CALLS);
}

static void transcribe_comm(struct transcriber *transcriber, struct stamp stamp, uint16_t misc,
                            struct cursor body)
{
    stamp.pid = (int32_t)cursor_u32(&body);
    stamp.tid = (int32_t)cursor_u32(&body);
    bool is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
    thread_table_set(&transcriber->threads, stamp.tid, stamp.pid);
    if (is_exec) {
        address_spaces_exec(&transcriber->unwinder.spaces, stamp.pid);
        python_frames_forget(&transcriber->python, stamp.pid);
    }
    if (is_exec && transcriber->execs)
        ARRAY_PUSH(transcriber->execs, (struct exec){stamp.pid, stamp.time});
    perf_write_comm(&transcriber->writer, stamp, cursor_string(&body), is_exec);
}

static void note_birth(struct transcriber *transcriber, const struct perf_task *task)
{
    address_spaces_fork(&transcriber->unwinder.spaces, task->parent_pid, task->pid);
    transcriber->births++;
    if (transcriber->newcomers)
        newcomers_know(transcriber->newcomers, task->pid);
}

static void transcribe_task(struct transcriber *transcriber, struct stamp stamp, uint32_t type,
                            struct cursor body)
{
    struct perf_task task;
    cursor_read(&body, &task, sizeof task);
    anchors_follow_task(&transcriber->attachment->anchors, type, &task);
    thread_table_set(&transcriber->threads, task.tid, type == PERF_RECORD_FORK ? task.pid : 0);
    if (type == PERF_RECORD_FORK)
        note_birth(transcriber, &task);
    else if (address_spaces_exit(&transcriber->unwinder.spaces, task.pid, task.tid))
        python_frames_forget(&transcriber->python, task.pid);
    transcriber->saw_leader_exit |=
        type == PERF_RECORD_EXIT && task.tid == transcriber->attachment->pid;
    perf_write_task(&transcriber->writer, stamp, type, &task);
}

void transcribe_loss(struct transcriber *transcriber, enum lane lane, nanoseconds time,
                     uint64_t count)
{
    struct stamp stamp = {transcriber->attachment->pid, transcriber->attachment->pid, time, 0};
    transcriber->lost[lane] += count;
    /* A missed exec leaves blocks standing, just as a missed free does. */
    perf_write_loss(&transcriber->writer, stamp, lane == LANE_BULK ? LANE_BULK : LANE_RELEASES,
                    count);
}

static void transcribe_sideband(struct transcriber *transcriber, const struct ring *ring,
                                const struct perf_event_header *record, struct cursor body)
{
    static const struct perf_event_attr layout = {.sample_type = RING_TRAILER | PERF_SAMPLE_TID,
                                                  .sample_id_all = true};
    struct perf_sample trailer;
    if (!perf_take_trailer(&layout, &body, &trailer))
        return;
    struct stamp stamp = {trailer.pid, trailer.tid, trailer.time, ring->cpu};
    /* The rings' owners report on the recorder itself. */
    if (stamp.time > transcriber->stop ||
        !event_set_find(&transcriber->attachment->events, trailer.id))
        return;

    struct perf_mapping mapping;
    if (record->type == PERF_RECORD_MMAP2 && perf_parse_mapping(record, body, &mapping))
        transcribe_mapping(transcriber, stamp,
                           (struct proc_mapping){.start = mapping.start,
                                                 .end = mapping.start + mapping.length,
                                                 .file_offset = mapping.file_offset,
                                                 .inode = mapping.inode,
                                                 .path = mapping.path});
    else if (record->type == PERF_RECORD_COMM)
        transcribe_comm(transcriber, stamp, record->misc, body);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        transcribe_task(transcriber, stamp, record->type, body);
}

void transcribe(struct transcriber *transcriber, const struct ring *ring,
                const struct perf_event_header *record)
{
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    if (record->type == PERF_RECORD_SAMPLE)
        transcribe_sample(transcriber, ring, body);
    else if (record->type == PERF_RECORD_LOST) /* an id, then the count */
        transcribe_loss(transcriber, ring->lane, ring->next_time,
                        cursor_u64_at(body, sizeof(uint64_t)));
    else
        transcribe_sideband(transcriber, ring, record, body);
}
