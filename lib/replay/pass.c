#include "replay/pass.h"

#include "base/text.h"
#include "elf/search.h"
#include "heap/rewind.h"
#include "process/proc.h"
#include "replay/audit.h"
#include "replay/binding.h"
#include "scan/snapshots/encoding.h"
#include "trace/delivery.h"

#define RECORDS_AHEAD 12 /* in the time that they take, a line of memory arrives */

static struct process *process_of(struct replay *replay, int32_t pid)
{
    struct process *process =
        ARRAY_AT_GROWING(&replay->processes, number_set_intern(&replay->pids, (uint32_t)pid));
    process->pid = pid;
    return process;
}

static void name_process(struct replay *replay, int32_t pid, int32_t tid, const char *name)
{
    struct process *process = process_of(replay, pid);
    if (process->name && tid != pid && tid != replay->options.pid)
        return;
    process->name = string_set_keep(&replay->names, name, strlen(name));
    process->first_tid = tid;
}

static void note_rss(struct replay *replay, int32_t pid, uint64_t bytes)
{
    struct process *process = process_of(replay, pid);
    uint64_t first = process->rss > 0 && bytes > 0 ? process->first_rss : bytes;
    replay->total_rss.bytes += bytes - process->rss;
    replay->total_rss.blocks += first - process->first_rss;
    process->rss = bytes;
    process->first_rss = first;
    history_record(&replay->rss, TIMELINE_POINTS, replay->now, replay->total_rss);
}

static void note_extent(struct replay *replay, int32_t pid, uint64_t bytes)
{
    struct process *process = process_of(replay, pid);
    if (process->extent > 0)
        replay->extent_growth += (double)bytes - (double)process->extent;
    process->extent = bytes;
}

/* Work on one resource shows that the target is not idle, which matters to them all. */
static inline void note_work(struct replay *replay)
{
    if (replay->now >= replay->options.filter.from)
        ARRAY_FOR_EACH(resource, &replay->resources)
            activity_note(&(*resource)->ledger.activity, replay->now);
}

static stack_id site_of(struct replay *replay, const struct resource *resource,
                        const struct record *sample, const uint64_t *operands)
{
    /* What the allocator maps for itself is already counted, block by block, in the heap. */
    if (resource->kind.has_ranges && replay->heap &&
        pairing_is_busy(&replay->heap->pairing, sample->tid))
        return SITE_HIDDEN;
    if (replay->now < replay->options.filter.from)
        return SITE_HIDDEN;
    struct stack_hints hints = {operands[OPERAND_CALLER], (uint8_t)operands[OPERAND_STACK_END]};
    return backtracer_intern(&replay->backtracer, sample, hints);
}

stack_id replay_current_stack(struct replay *replay)
{
    const struct record *sample = replay->sample;
    if (!sample || sample->stack_form == STACK_NONE || sample->stack_form == STACK_ADDRESS)
        return NO_STACK;
    return backtracer_intern(&replay->backtracer, sample, (struct stack_hints){0});
}

/* The C type of such a handle is unknown, so -1 of either width means none, as 0 does. */
static void recognize_failure(const struct binding *binding, struct call_event *event)
{
    if (binding->resource->kind.has_sizes || binding->meaning.fields[OPERAND_FAILURE] != NO_FIELD ||
        event->role == ROLE_STORE || role_is_for_descriptors(event->role))
        return;
    uint64_t *value =
        &event->operands[event->phase == PHASE_ENTRY ? OPERAND_HANDLE : OPERAND_RESULT];
    if (*value == UINT64_MAX || *value == UINT32_MAX)
        *value = 0;
}

/* Every sample of a type sets the same members, so the type's one event serves them all. */
static struct call_event *fill_event(struct binding *binding, const struct record *sample,
                                     nanoseconds time, uint64_t position)
{
    struct call_event *event = &binding->blank_event;
    event->pid = sample->pid;
    event->tid = sample->tid;
    event->time = time;
    event->position = position;
    for (unsigned i = 0, count = sample->value_count; i < count; i++)
        event->operands[binding->operands[i]] = sample->words[i];
    return event;
}

static void handle_sample(struct replay *replay, const struct record *sample, uint64_t position)
{
    struct binding *binding = &replay->bindings.items[sample->event];
    replay->now = replay_duration(replay);
    if (replay->options.pid != 0 && sample->pid != replay->options.pid &&
        sample->pid != UNKNOWN_PID)
        return;

    struct call_event *event = fill_event(binding, sample, replay->now, position);
    if (binding->resource) {
        recognize_failure(binding, event);
        if (binding->is_site) {
            note_work(replay);
            event->site = site_of(replay, binding->resource, sample, event->operands);
        }
        if (binding->resource == replay->heap && binding->meaning.is_free &&
            sample->stack_form == STACK_ADDRESS) {
            replay->last_free_pid = sample->pid;
            replay->last_free_probe = sample->words[sample->value_count];
        }
        replay->sample = sample;
        replay->position = position;
        pairing_handle(&binding->resource->pairing, event);
        replay->sample = NULL;
    } else if (event->role == ROLE_MARK && replay->now >= replay->options.filter.from) {
        note_work(replay);
        history_count(&replay->marks, TIMELINE_POINTS, replay->now);
    } else if (event->role == ROLE_RSS) {
        note_rss(replay, sample->pid, event->operands[OPERAND_SIZE]);
    } else if (event->role == ROLE_EXTENT) {
        note_extent(replay, sample->pid, event->operands[OPERAND_SIZE]);
    }
}

static bool starts_process(const struct record *record)
{
    return record->kind == RECORD_FORK && record->pid != (int32_t)record->words[0];
}

static bool has_thread_caches(const struct replay *replay, const struct resource *resource)
{
    return resource == replay->heap && !replay->other_allocator && !replay->has_other_release;
}

/* glibc's own frees pass no wrapper. Text does not show where a probe is, only what is loaded. */
static bool traces_glibcs_free(struct replay *replay)
{
    if (replay->last_free_probe != 0) {
        const struct mapping *mapping =
            address_space_find(address_space_of(&replay->backtracer.spaces, replay->last_free_pid),
                               replay->last_free_probe);
        return mapping && is_glibc(replay->modules.list.items[mapping->module]->path);
    }
    ARRAY_FOR_EACH(module, &replay->modules.list)
        if (is_glibc((*module)->path))
            return true;
    return false;
}

static enum thread_ending ending_of(struct replay *replay, const struct resource *resource,
                                    const struct record *record)
{
    if (record->kind != RECORD_EXIT || record->tid == record->pid ||
        !has_thread_caches(replay, resource))
        return ENDS_PLAINLY;
    if (process_of(replay, record->pid)->began_in_trace)
        return ENDS_EMPTYING_CACHE_ALONE;
    return traces_glibcs_free(replay) ? ENDS_EMPTYING_CACHE : ENDS_PERHAPS;
}

static void tell_resource(struct replay *replay, struct resource *resource,
                          const struct record *record, bool ends_process)
{
    if (starts_process(record))
        ledger_start_process(&resource->ledger, record->pid);
    if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
        pairing_end_thread(&resource->pairing, record->tid, ending_of(replay, resource, record),
                           replay->now);
    else if (record->kind == RECORD_EXEC)
        pairing_exec(&resource->pairing, record->pid, replay->now);
    else if (record->kind == RECORD_LOST)
        pairing_note_loss(&resource->pairing);
    if (ends_process && record->pid != (replay->options.pid ?: replay->first_pid))
        ledger_end_child(&resource->ledger, record->pid, replay->now);
    if (ends_process)
        ledger_end_process(&resource->ledger, record->pid);
}

static void note_mapping(struct replay *replay, const struct map_record *map)
{
    const char *name = path_basename(map->path);
    if (!replay->other_allocator && other_allocator_of_library(name))
        replay->other_allocator = string_set_keep(&replay->names, name, strlen(name));
}

/* The path may lead nowhere: the file may be deleted, or in a container. */
static void open_while_mapped(struct replay *replay, int32_t pid, const struct map_record *map)
{
    struct module *module = replay->modules.list.items[modules_intern_mapped(
        &replay->modules, pid, map->path, &map->build_id, map->inode)];
    if (module->descriptor >= 0 || module->is_jit)
        return;
    int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    const struct proc_mapping *mapping = proc_mapping_at(&maps, map->start);
    if (mapping && strcmp(mapping->path, map->path) == 0)
        module->descriptor = proc_open_mapped(tid, mapping);
}

OUT_OF_LINE static void handle_sideband(struct replay *replay, const struct record *record)
{
    bool ends_process = backtracer_follow(&replay->backtracer, record);
    ARRAY_FOR_EACH(resource, &replay->resources)
        tell_resource(replay, *resource, record, ends_process);

    replay->saw_start |= record->kind == RECORD_EXEC;
    if (replay->first_pid == 0)
        replay->first_pid = starts_process(record) ? (int32_t)record->words[0] : record->pid;
    replay->saw_exit |= record->kind == RECORD_EXIT && record->tid == replay->first_pid;
    if (record->kind == RECORD_MAP)
        note_mapping(replay, (const struct map_record *)record->words);
    if (record->kind == RECORD_MAP && replay->options.live.caught_up)
        open_while_mapped(replay, record->pid, (const struct map_record *)record->words);
    if (record->kind == RECORD_EXEC || starts_process(record))
        process_of(replay, record->pid)->began_in_trace = record->kind == RECORD_EXEC;
    if (record->kind == RECORD_COMM || record->kind == RECORD_EXEC)
        name_process(replay, record->pid, record->tid, (const char *)record->words);
    /* perf makes up a fork, at time 0, for each process that exists already. */
    if (starts_process(record) && record->time > 0)
        process_of(replay, (int32_t)record->words[0])->has_forked = true;
    const struct process *parent =
        starts_process(record) ? replay_find_process(replay, (int32_t)record->words[0]) : NULL;
    if (parent)
        name_process(replay, record->pid, record->pid, parent->name);
}

OUT_OF_LINE static void note_sampling(struct replay *replay, const char *setting, uint64_t value)
{
    struct sampling *sampling = &replay->sampling;
    replay->has_late_sampling |= replay->heap && replay->heap->ledger.processes.count > 0;
    if (replay->has_late_sampling)
        return;
    if (strcmp(setting, SAMPLE_INTERVAL) == 0) {
        sampling->interval = MIN(value, LONGEST_INTERVAL);
    } else {
        sampling->has_sizes = true;
        *(strcmp(setting, SAMPLE_SMALLEST) == 0 ? &sampling->smallest : &sampling->largest) = value;
    }
    if (replay->heap)
        replay->heap->ledger.sampling = *sampling;
}

/* These are about the whole recording, wherever in it they stand. */
static void note_recorders_word(struct replay *replay, const struct record *sample)
{
    const struct meaning *meaning = &replay->bindings.items[sample->event].meaning;
    if (meaning->role < ROLE_GAP || sample->value_count == 0)
        return;
    if (meaning->role == ROLE_SAMPLE) {
        note_sampling(replay, meaning->function, sample->words[0]);
    } else if (meaning->role == ROLE_GAP) {
        replay->gaps |= 1U << MIN(sample->words[0], GAP_COUNT);
    } else {
        replay->target_has_ended = true;
        replay->target_status = (uint32_t)sample->words[0];
    }
}

static bool is_past_window(struct replay *replay, const struct record *record)
{
    if (replay->trace.samples > 0 &&
        record->time > saturating_add(replay->trace.first_time, replay->options.to))
        replay->is_past_window = true;
    return replay->is_past_window;
}

static void go_back_to_peak(struct replay *replay)
{
    struct ledger *ledger = &replay->chosen->ledger;
    rewind_to_peak(ledger);
    if (ledger->totals.peak_bytes == 0)
        return;
    replay->now = ledger->totals.peak_time;
    history_cut(&replay->rss, replay->now);
    history_cut(&replay->marks, replay->now);
}

static void handle_record(struct replay *replay, const struct record *record, uint64_t position)
{
    if (record->kind == RECORD_SAMPLE)
        note_recorders_word(replay, record);
    if (UNLIKELY(replay->options.window_end == WINDOW_TO_TIME) && is_past_window(replay, record))
        return;
    if (record->kind == RECORD_SAMPLE)
        handle_sample(replay, record, position);
    else
        handle_sideband(replay, record);
}

static ALWAYS_INLINE void foresee(const struct replay *replay, const struct record *record)
{
    if (UNLIKELY(!record || record->kind != RECORD_SAMPLE))
        return;
    const struct binding *binding = &replay->bindings.items[record->event];
    if (binding->block_value < record->value_count)
        pairing_foresee(&binding->resource->pairing, record->words[binding->block_value]);
}

static void deliver(void *context, struct delivery *given)
{
    struct delivery delivery = *given; /* so that the compiler may keep it in registers */
    struct records ahead = delivery.rest;
    for (int i = 0; i < RECORDS_AHEAD; i++)
        records_take(&ahead);
    for (const struct record *record; (record = delivery_take(&delivery));) {
        foresee(context, records_take(&ahead));
        handle_record(context, record, delivery.position);
    }
}

/* It is in every stack, and its debug file takes as long as a million events. */
static void expect_c_library(void *context, const struct map_record *map)
{
    struct replay *replay = context;
    if (is_glibc(map->path))
        expect_debug_file(&replay->modules, &map->build_id);
}

static void catch_up(void *context)
{
    struct replay *replay = context;
    replay->options.live.caught_up(replay->options.live.context, replay);
}

struct error *replay_run(struct replay *replay, const struct trace_source *source,
                         const struct replay_options *options)
{
    *replay = (struct replay){.options = *options, .modules = {.symfs = options->symfs}};
    backtracer_init(&replay->backtracer, &replay->modules, &replay->stacks);

    struct trace_consumer consumer = {replay, bind_event, deliver,
                                      options->live.caught_up ? catch_up : NULL,
                                      options->wants_all_lines ? expect_c_library : NULL};
    TRY(trace_read(source, &consumer, &replay->trace, &replay->warnings));
    decode_observation(cursor_over(replay->trace.scans.items, replay->trace.scans.count),
                       &replay->observation, &replay->warnings);
    if (options->window_end == WINDOW_TO_TIME)
        replay->now = MIN(options->to, replay_duration(replay));
    ARRAY_FOR_EACH(resource, &replay->resources) {
        bool may_hide_exits = replay->trace.is_text && has_thread_caches(replay, *resource);
        pairing_finish(&(*resource)->pairing, may_hide_exits ? ENDS_PERHAPS : ENDS_PLAINLY,
                       replay->now);
    }
    TRY(error_wrap(audit_replay(replay), "%s", trace_display_name(source)));
    if (options->window_end == WINDOW_TO_PEAK)
        go_back_to_peak(replay);
    return NULL;
}
