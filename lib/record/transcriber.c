#include "record/transcriber.h"

#include "elf/elf_file.h"
#include "process/proc.h"
#include "record/build_id_cache.h"

#include <inttypes.h>
#include <unistd.h>

void transcriber_init(struct transcriber *transcriber, struct attachment *attachment)
{
    *transcriber = (struct transcriber){
        .attachment = attachment,
        .writer = {.tracepoints = attachment->events.tracepoints},
        .start = UINT64_MAX,
        .stop = UINT64_MAX,
        .modules = {.is_live = true},
    };
    unwinder_init(&transcriber->unwinder, &transcriber->modules, &transcriber->stacks);
    number_set_add(&transcriber->processes, (uint64_t)attachment->pid);
    thread_table_init(&transcriber->threads);
}

void transcriber_deinit(struct transcriber *transcriber)
{
    unwinder_deinit(&transcriber->unwinder);
    address_spaces_deinit(&transcriber->spaces);
    stacks_deinit(&transcriber->stacks);
    ARRAY_FREE(&transcriber->module_of_file);
    string_set_deinit(&transcriber->files);
    modules_deinit(&transcriber->modules);
    number_set_deinit(&transcriber->processes);
    thread_table_deinit(&transcriber->threads);
    ARRAY_FREE(&transcriber->writer.bytes);
}

/* The build id is read from the file rather than asked of the kernel, which before 5.12 cannot
 * give it, and after that only if the page is in memory. */
static uint32_t open_module(struct transcriber *transcriber, const struct perf_mapping *mapping)
{
    struct proc_mapping mapped = {.start = mapping->start,
                                  .end = mapping->start + mapping->length,
                                  .inode = mapping->inode,
                                  .path = mapping->path};
    int descriptor = proc_open_mapped(mapping->tid, &mapped);
    if (descriptor < 0 && mapping->tid != mapping->pid)
        descriptor = proc_open_mapped(mapping->pid, &mapped);

    AUTO_FREE char *key = must_format("%" PRIu64 " %s", mapping->inode, mapping->path);
    uint32_t file = string_set_find(&transcriber->files, key, strlen(key));
    if (descriptor < 0 && file != NO_ID)
        return transcriber->module_of_file.items[file];

    struct build_id id = descriptor >= 0 ? file_build_id(descriptor) : (struct build_id){0};
    uint32_t index = modules_intern_mapped(&transcriber->modules, mapping->pid, mapping->path, &id,
                                           mapping->inode);
    struct module *module = transcriber->modules.list.items[index];
    if (descriptor < 0)
        return index;
    *ARRAY_AT_GROWING(&transcriber->module_of_file,
                      string_set_intern(&transcriber->files, key, strlen(key))) = index;
    if (module->descriptor < 0)
        module->descriptor = descriptor;
    else
        close(descriptor);
    return index;
}

static void add_mapping(struct transcriber *transcriber, struct stamp stamp,
                        struct perf_mapping mapping)
{
    uint32_t module = open_module(transcriber, &mapping);
    address_spaces_map(&transcriber->spaces, mapping.pid,
                       (struct mapping){mapping.start, mapping.start + mapping.length,
                                        mapping.file_offset, module});
    mapping.build_id = transcriber->modules.list.items[module]->build_id;
    perf_write_mapping(&transcriber->writer, stamp, &mapping);
}

void transcribe_existing(struct transcriber *transcriber, int32_t pid)
{
    AUTO_FREE char *process_name = proc_comm(pid);
    perf_write_comm(&transcriber->writer, (struct stamp){.pid = pid, .tid = pid}, process_name,
                    false);
    pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads) {
        thread_table_set(&transcriber->threads, *tid, pid);
        AUTO_FREE char *name = proc_comm(*tid);
        if (*tid != pid)
            perf_write_comm(&transcriber->writer, (struct stamp){.pid = pid, .tid = *tid}, name,
                            false);
    }
    ARRAY_FREE(&threads);

    int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    ARRAY_FOR_EACH(mapped, &maps.mappings)
        if (mapped->is_executable)
            add_mapping(transcriber, (struct stamp){.pid = pid, .tid = tid},
                        (struct perf_mapping){.pid = pid,
                                              .tid = tid,
                                              .start = mapped->start,
                                              .length = mapped->end - mapped->start,
                                              .file_offset = mapped->file_offset,
                                              .inode = mapped->inode,
                                              .path = *mapped->path ? mapped->path : "//anon"});
}

static const struct walk *walk_stack(struct transcriber *transcriber,
                                     const struct tracepoint *tracepoint,
                                     const struct perf_sample *sample)
{
    const struct address_space *space = address_space_of(&transcriber->spaces, sample->pid);
    if (cursor_left(&sample->registers) > 0) {
        struct registers registers;
        arch_unpack_registers(transcriber->unwinder.arch, tracepoint->attr.sample_regs_user,
                              sample->registers.at, &registers);
        return unwind_snapshot(
            &transcriber->unwinder, space, registers, tracepoint->is_inside_function,
            (struct stack_copy){sample->stack.at, cursor_left(&sample->stack),
                                sample->stack_is_full, tracepoint->is_inside_function});
    }
    struct cursor chain = perf_user_chain(sample->chain);
    if (cursor_left(&chain) == 0)
        chain = cursor_over(&sample->address, sizeof sample->address);
    return unwind_chain(&transcriber->unwinder, space, chain.at,
                        cursor_left(&chain) / sizeof(uint64_t));
}

static struct cursor field_at(struct cursor raw, size_t offset)
{
    cursor_skip(&raw, offset);
    return raw;
}

/* What the probe's own data holds is not sampled again, as each field costs the target time. */
static void complete_from_raw(struct transcriber *transcriber, const struct tracepoint *tracepoint,
                              struct perf_sample *sample)
{
    struct cursor address = field_at(sample->raw, tracepoint->address_offset);
    sample->address = cursor_u64(&address);
    if (tracepoint->attr.sample_type & PERF_SAMPLE_TID)
        return;
    struct cursor thread = field_at(sample->raw, tracepoint->thread_offset);
    sample->tid = (int32_t)cursor_u32(&thread);
    sample->pid = thread_table_process(&transcriber->threads, sample->tid);
}

static void transcribe_sample(struct transcriber *transcriber, const struct ring *ring,
                              struct cursor body)
{
    const struct event_set *events = &transcriber->attachment->events;
    struct cursor identifier = body;
    uint32_t event = number_set_find(&events->ids, cursor_u64(&identifier));
    const struct tracepoint *tracepoint =
        event == NO_ID ? NULL : events->list.items[event].tracepoint;
    if (!tracepoint)
        return;
    struct perf_sample sample;
    if (!perf_parse_sample(&tracepoint->attr, body, &sample) || sample.time < transcriber->start ||
        sample.time > transcriber->stop)
        return;
    complete_from_raw(transcriber, tracepoint, &sample);
    /* Booked to the wrong process, a block would never meet its free. */
    if (sample.pid == 0) {
        transcriber->dropped[ring->lane]++;
        transcribe_loss(transcriber, ring->lane, sample.time, 1);
        return;
    }

    struct written_sample written = {
        .tracepoint = (uint32_t)(tracepoint - events->tracepoints->list.items),
        .stamp = {sample.pid, sample.tid, sample.time, ring->cpu},
        .address = sample.address,
        .raw = sample.raw,
    };
    if (tracepoint->has_stack) {
        const struct walk *walk = walk_stack(transcriber, tracepoint, &sample);
        written.chain = cursor_over(walk->addresses, walk->depth * sizeof *walk->addresses);
        written.stack_end = (uint8_t)walk->end;
    }
    perf_write_sample(&transcriber->writer, &written);
    number_set_intern(&transcriber->processes, (uint64_t)sample.pid);
    transcriber->hits++;
}

static void transcribe_comm(struct transcriber *transcriber, struct stamp stamp, uint16_t misc,
                            struct cursor body)
{
    stamp.pid = (int32_t)cursor_u32(&body);
    stamp.tid = (int32_t)cursor_u32(&body);
    bool is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
    thread_table_set(&transcriber->threads, stamp.tid, stamp.pid);
    if (is_exec)
        address_spaces_exec(&transcriber->spaces, stamp.pid);
    perf_write_comm(&transcriber->writer, stamp, cursor_string(&body), is_exec);
}

static void transcribe_task(struct transcriber *transcriber, struct stamp stamp, uint32_t type,
                            struct cursor body)
{
    struct perf_task task;
    cursor_read(&body, &task, sizeof task);
    anchors_follow_task(&transcriber->attachment->anchors, type, &task);
    thread_table_set(&transcriber->threads, task.tid, type == PERF_RECORD_FORK ? task.pid : 0);
    if (type == PERF_RECORD_FORK)
        address_spaces_fork(&transcriber->spaces, task.parent_pid, task.pid);
    else
        address_spaces_exit(&transcriber->spaces, task.pid, task.tid);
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

static void transcribe_lost(struct transcriber *transcriber, const struct ring *ring,
                            struct cursor body)
{
    cursor_skip(&body, sizeof(uint64_t));
    transcribe_loss(transcriber, ring->lane, ring->next_time, cursor_u64(&body));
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
        number_set_find(&transcriber->attachment->events.ids, trailer.id) == NO_ID)
        return;

    struct perf_mapping mapping;
    if (record->type == PERF_RECORD_MMAP2 && perf_parse_mapping(record, body, &mapping))
        add_mapping(transcriber, stamp, mapping);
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
    else if (record->type == PERF_RECORD_LOST)
        transcribe_lost(transcriber, ring, body);
    else
        transcribe_sideband(transcriber, ring, record, body);
}

static void write_rss(struct transcriber *transcriber, int32_t pid, nanoseconds time, uint64_t rss)
{
    perf_write_rss(&transcriber->writer, (struct stamp){pid, pid, time, 0}, rss);
    transcriber->rss_readings++;
}

void transcribe_rss(struct transcriber *transcriber, nanoseconds time)
{
    struct number_set living = {0};
    pid_array ended = {0};
    ARRAY_FOR_EACH(number, &transcriber->processes.numbers) {
        int32_t pid = (int32_t)*number;
        uint64_t rss = proc_rss(pid);
        if (rss > 0) {
            number_set_add(&living, *number);
            write_rss(transcriber, pid, time, rss);
        } else {
            ARRAY_PUSH(&ended, pid);
        }
    }
    /* An ended process leaves the sum, but the last one's size stands as the final figure. */
    for (size_t i = 0; i < ended.count && living.numbers.count > 0; i++)
        write_rss(transcriber, ended.items[i], time, 0);
    ARRAY_FREE(&ended);
    number_set_deinit(&transcriber->processes);
    transcriber->processes = living;
}

void transcriber_cache_modules(const struct transcriber *transcriber, struct warnings *warnings)
{
    CLEANUP(number_set_deinit) struct number_set used = {0};
    for (uint32_t frame = 0; frame < transcriber->stacks.frames.strings.count; frame++)
        if (stacks_frame(&transcriber->stacks, frame)->module != NO_ID)
            number_set_intern(&used, stacks_frame(&transcriber->stacks, frame)->module);

    ARRAY_FOR_EACH(index, &used.numbers) {
        const struct module *module = transcriber->modules.list.items[*index];
        struct error *error =
            module->descriptor >= 0 ? cache_by_build_id(module->descriptor, module->path) : NULL;
        if (error) {
            warnings_add(warnings, "%s; its names will be lost if it changes", error->message);
            error_free(error);
            return;
        }
    }
}
