#include "replay/audit.h"

#include "base/io/ending.h"

#include <inttypes.h>

#define SCRIPT_WITH_EVERYTHING \
    "perf script -F +pid,+ip,+sym,+symoff,+dso --ns --show-lost-events --show-task-events"

/* The event types of one kind. Text shows no type that has no samples. */
struct event_tally {
    size_t types;
    uint64_t samples;
};

enum wanted {
    ANY_EVENT,
    ACQUIRING_ENTRIES,
    RETURNS,
    RELEASES
};

static bool is_wanted(const struct meaning *meaning, enum wanted wanted)
{
    switch (wanted) {
    case ACQUIRING_ENTRIES:
        return meaning->phase == PHASE_ENTRY && role_acquires(meaning->role);
    case RETURNS:
        return meaning->phase == PHASE_RETURN;
    case RELEASES:
        return role_only_releases(meaning->role);
    default:
        return true;
    }
}

/* `function` may be NO_ID for any. */
static struct event_tally tally_events(const struct replay *replay, const struct resource *resource,
                                       uint32_t function, enum wanted wanted)
{
    struct event_tally tally = {0};
    for (size_t i = 0; i < replay->bindings.count; i++) {
        const struct binding *binding = &replay->bindings.items[i];
        if (binding->resource == resource && (function == NO_ID || binding->function == function) &&
            is_wanted(&binding->meaning, wanted)) {
            tally.types++;
            tally.samples += replay->trace.events.items[i].samples;
        }
    }
    return tally;
}

static char *list_events(const struct trace_facts *trace)
{
    enum {
        MAX_LISTED = 24
    };
    char *list = must_strdup("");
    size_t listed = 0;
    ARRAY_FOR_EACH(type, &trace->events) {
        if (type->samples == 0 && trace->samples > 0)
            continue;
        if (listed++ < MAX_LISTED)
            must_append(&list, ", ", "%s%s%s", type->group, *type->group ? ":" : "", type->name);
    }
    if (listed > MAX_LISTED)
        must_append(&list, ", ", "and others");
    return list;
}

static char *explain_emptiness(const struct replay *replay)
{
    if (replay->resources.count == 0 && !sampling_is_on(&replay->sampling))
        return must_strdup(
            "Record with `perf-leak record`, or with the line that `perf-leak probe` prints.");
    if (replay->sampling.has_sizes)
        return must_strdup(
            "No block of the sizes given to --size was allocated; it takes the sizes "
            "asked for, and `scan` shows them rounded up.");
    if (replay->sampling.interval > 0)
        return must_strdup("Too little was allocated for even one sample; give --sample fewer "
                           "bytes, or record for longer.");
    /* The recorder finds the allocator itself, so its word on the end comes first. */
    if (replay->target_has_ended || (replay->saw_exit && !replay->other_allocator)) {
        AUTO_FREE char *ending =
            describe_ending(replay->target_has_ended ? replay->target_status : ENDING_UNKNOWN);
        return must_format("The process %s before any probe fired.", ending);
    }
    if (replay->other_allocator)
        return must_format("The process has %s loaded; were the probes on libc instead?",
                           replay->other_allocator);
    return must_strdup(
        "The probes never fired: was the process idle, or is its allocator another?");
}

static struct error *refuse_empty(const struct replay *replay)
{
    AUTO_FREE char *events = list_events(&replay->trace);
    AUTO_FREE char *advice = explain_emptiness(replay);
    return error_new("no allocator events: it holds %" PRIu64 " sample%s (events: %s). %s",
                     replay->trace.samples, plural(replay->trace.samples),
                     *events ? events : "none", advice);
}

/* A scan has something to tell even of an idle process. */
static bool was_scanned(const struct replay *replay)
{
    ARRAY_FOR_EACH(scan, &replay->observation.scans)
        if (!scan->failure && is_closing_scan(scan) &&
            (replay->options.pid == 0 || replay->options.pid == scan->result.pid))
            return true;
    return false;
}

static struct error *choose_resource(struct replay *replay)
{
    const char *wanted = replay->options.resource ?: HEAP_RESOURCE;
    AUTO_FREE char *names = NULL;
    struct resource *first = NULL;
    size_t present = 0;
    ARRAY_FOR_EACH(entry, &replay->resources) {
        if (tally_events(replay, *entry, NO_ID, ANY_EVENT).samples == 0 &&
            !(*entry == replay->heap && was_scanned(replay)))
            continue;
        must_append(&names, ", ", "%s", (*entry)->kind.name);
        present++;
        if (!first || first->ledger.processes.count == 0)
            first = *entry;
        if (strcmp((*entry)->kind.name, wanted) == 0)
            replay->chosen = *entry;
    }
    if (!replay->chosen && !replay->options.resource &&
        (present == 1 || replay->options.takes_any_resource)) {
        replay->chosen = first;
        replay->choice_is_open = present > 1;
    }
    replay->is_silent = present == 0;
    if (replay->chosen)
        return NULL;
    if (present == 0)
        return refuse_empty(replay);
    if (replay->options.resource)
        return error_new("it has no events of the resource `%s`; it has %s", wanted, names);
    return error_new("it has several resources; choose one with --resource: %s", names);
}

static struct error *check_process(struct replay *replay)
{
    const struct pairing *pairing = &replay->chosen->pairing;
    int32_t pid = replay->options.pid;
    size_t threads = pairing->threads.count;
    if (pid == 0)
        return NULL;
    if (replay->trace.has_pids)
        return replay->chosen->ledger.processes.count > 0 || was_scanned(replay)
                   ? NULL
                   : error_new("it has no allocator events of process %d", pid);
    if (number_set_find(&pairing->tids, (uint32_t)pid) == NO_ID)
        return error_new("the text has no pids, and no thread %d; print it with `%s`", pid,
                         SCRIPT_WITH_EVERYTHING);
    if (threads > 1)
        warnings_add(&replay->warnings,
                     "the text has no pids, so all its %zu threads are taken for process %d; print "
                     "it with `%s`",
                     threads, pid, SCRIPT_WITH_EVERYTHING);
    return NULL;
}

static struct error *check_probes(struct replay *replay)
{
    const struct resource *resource = replay->chosen;
    bool is_heap = resource == replay->heap;
    struct event_tally entries = tally_events(replay, resource, NO_ID, ACQUIRING_ENTRIES);
    struct event_tally returns = tally_events(replay, resource, NO_ID, RETURNS);
    if (entries.samples > 0 && returns.types == 0)
        return error_new("it has calls but no returns, so no block's address is known; add a "
                         "return probe for each function%s",
                         is_heap ? ", such as `malloc_ret=malloc%return $retval`" : "");
    if (returns.samples > 0 && entries.types == 0)
        return error_new("it has returns but no calls, so no block's size is known; add an entry "
                         "probe for each function%s",
                         is_heap ? ", such as `malloc bytes=%di`" : "");
    if (tally_events(replay, resource, NO_ID, RELEASES).types > 0)
        return NULL;

    /* Text cannot show a probe that never fired, but addresses that keep coming back prove frees.
     */
    const char *probe = is_heap ? "the probe `free mem=%di`" : "a probe on the releasing function";
    if (!replay->trace.is_text || resource->ledger.totals.missed_frees > 1)
        return error_new("it has no frees, so every block would look leaked; add %s", probe);
    warnings_add(
        &replay->warnings,
        "the text has no frees at all; if they were not recorded, every block looks leaked: add %s",
        probe);
    return NULL;
}

static void warn_of_half_probed_functions(struct replay *replay)
{
    for (size_t i = 0; i < replay->bindings.count; i++) {
        const struct binding *binding = &replay->bindings.items[i];
        const struct event_type *type = &replay->trace.events.items[i];
        bool is_entry = binding->meaning.phase == PHASE_ENTRY;
        /* In text, one lone event may be a call in progress at either end. */
        if (binding->resource != replay->chosen || !role_acquires(binding->meaning.role) ||
            type->samples <= replay->trace.is_text)
            continue;
        if (tally_events(replay, binding->resource, binding->function,
                         is_entry ? RETURNS : ACQUIRING_ENTRIES)
                .types == 0)
            warnings_add(&replay->warnings,
                         "the blocks of %" PRIu64 " calls of %s are not counted: add its %s probe",
                         type->samples, binding->meaning.function, is_entry ? "return" : "entry");
    }
}

static const char *name_of_function(const struct replay *replay, size_t function)
{
    const struct binding *binding = replay->bindings.items;
    while (!binding->resource || binding->function != function)
        binding++;
    return binding->meaning.function;
}

static void warn_of_untracked_calls(struct replay *replay)
{
    uint64_t untracked = replay->chosen->ledger.totals.untracked_allocations;
    const struct pairing *pairing = &replay->chosen->pairing;
    AUTO_FREE char *functions = NULL;
    for (size_t function = 0; function < pairing->untracked_by_function.count; function++)
        if (pairing->untracked_by_function.items[function] > 0)
            must_append(&functions, ", ", "%s", name_of_function(replay, function));
    if (pairing->unseen_opens > 0)
        warnings_add(&replay->warnings,
                     "the opening of %" PRIu64 " closed descriptor%s is not in the trace, as "
                     "happens with recvmsg and raw system calls; leaks of such go unseen",
                     pairing->unseen_opens, plural(pairing->unseen_opens));
    if (functions)
        warnings_add(&replay->warnings,
                     "%" PRIu64 " allocation%s by %s could not be tracked, because the trace lacks "
                     "the block's address or size; leaks there go unseen",
                     untracked, plural(untracked), functions);
}

static void warn_of_loss(struct replay *replay)
{
    const struct trace_facts *trace = &replay->trace;
    if (trace->lost > 0 && replay_lost_releases(replay) == 0)
        warnings_add(
            &replay->warnings,
            "%" PRIu64
            " events were lost, but no free among them: leaks may be undercounted, not invented",
            trace->lost);
    else if (trace->lost > 0)
        warnings_add(
            &replay->warnings,
            "%" PRIu64
            " events were lost, and each lost free shows as a leak; record with a larger buffer",
            trace->lost);
}

static void warn_of_inexactness(struct replay *replay)
{
    const struct totals *totals = &replay->chosen->ledger.totals;
    const struct trace_facts *trace = &replay->trace;
    if (totals->missed_frees > 0)
        warnings_add(&replay->warnings,
                     "%" PRIu64 " free%s missing from the trace: an address was handed out again, "
                     "so its old block counts as gone",
                     totals->missed_frees, totals->missed_frees == 1 ? " is" : "s are");
    if (totals->missed_frees > 0 && trace->is_text && (!trace->has_pids || !trace->loss_is_known))
        warnings_add(&replay->warnings,
                     "the text may hide lost events or mix several processes; analyze perf.data "
                     "itself, or print it with `%s`",
                     SCRIPT_WITH_EVERYTHING);
    warn_of_half_probed_functions(replay);
    warn_of_untracked_calls(replay);
}

static void warn_of_gaps(struct replay *replay)
{
    static const char *const explanations[GAP_COUNT + 1] = {
        [GAP_UNPROBED_ALLOCATOR] = "a traced process has an allocator that had no probes, and "
                                   "its leaks are not in this report",
        [GAP_THREADS_NOT_HELD] = "a thread born during the attach may have gone untraced, and what "
                                 "it freed would show as leaked",
        [GAP_TRACING_ENDED] = "the kernel ended the tracing while the process ran on",
        [GAP_MEMORY_RAN_OUT] =
            "the recording was ended early for lack of memory, and may be too short to show a leak",
        [GAP_DEBUGGER_CAME_FIRST] = "a debugger was attached before the probes; if it had a "
                                    "breakpoint on a traced function, calls may be missing",
        [GAP_PROCESS_LEFT_OUT] = "a process of the service could not be traced, and its leaks are "
                                 "not in this report",
        [GAP_SAMPLES_DROPPED] =
            "the sampler's table was full and blocks went untraced, so the "
            "figures are too low; give --sample more bytes, or --size fewer sizes",
        [GAP_GATE_BYPASSED] =
            "another tool set a breakpoint on the allocator, and calls passed the "
            "sampler by; blocks that were freed meanwhile show as leaked",
        [GAP_UNSEEN_CALLS] = "some blocks came from functions that cannot be sampled, such as "
                             "mimalloc's strdup and mi_heap_malloc; leaks there go unseen",
        [GAP_COUNT] =
            "the recorder missed something, for a reason that only a newer perf-leak can explain",
    };
    for (unsigned gap = 0; gap <= GAP_COUNT; gap++)
        if (replay->gaps >> gap & 1)
            warnings_add(&replay->warnings, "%s", explanations[gap]);
}

static struct error *check_window(const struct replay *replay)
{
    const struct replay_options *options = &replay->options;
    if (!replay->trace.has_times &&
        (options->filter.from > 0 || options->window_end == WINDOW_TO_TIME))
        return error_new("it has no times, which --from and --to need; print it with `%s`",
                         "perf script -F +time");
    if (options->filter.from > replay_duration(replay))
        return error_new("it lasts %s, so --from lies beyond its end",
                         format_duration(replay_duration(replay)).text);
    return NULL;
}

/* Where one report covers several resources, a warning must say which it is about. */
static void name_resource_in_warnings(struct replay *replay, size_t first)
{
    for (size_t i = first; i < replay->warnings.messages.count; i++) {
        AUTO_FREE char *message = replay->warnings.messages.items[i];
        replay->warnings.messages.items[i] =
            must_format("resource %s: %s", replay->chosen->kind.name, message);
    }
}

struct error *audit_chosen(struct replay *replay)
{
    TRY(check_process(replay));
    TRY(check_probes(replay));
    if (replay->chosen->ledger.totals.overflowed)
        return error_new("its live blocks add up to more than any address space holds; a probe's "
                         "size field must be wrong");
    warn_of_loss(replay);
    size_t general = replay->warnings.messages.count;
    warn_of_inexactness(replay);
    if (replay->choice_is_open)
        name_resource_in_warnings(replay, general);
    return NULL;
}

struct error *audit_replay(struct replay *replay)
{
    warn_of_gaps(replay);
    if (replay->backtracer.lacks_offsets)
        warnings_add(&replay->warnings,
                     "this perf prints addresses, not offsets, so frames without a name show only "
                     "their last digits; analyze the perf.data, or print it with `%s`",
                     "perf script -F +ip,+sym,+symoff,+dso,+dsoff");
    if (replay->has_late_sampling ||
        (replay->sampling.interval > 0 && replay->heap && replay->heap->kind.has_ranges))
        return error_new("it says that it is sampled, but not of its blocks before the first; "
                         "were several traces joined?");
    struct error *refusal = choose_resource(replay);
    if (!replay->chosen)
        return refusal;
    TRY(check_window(replay));
    return audit_chosen(replay);
}
