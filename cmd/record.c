#include "base/io/destination.h"
#include "base/io/file.h"
#include "command.h"
#include "probe_options.h"
#include "record_status.h"
#include "sample_options.h"
#include "signals.h"
#include "snapshot_option.h"
#include "target_options.h"

#include <unistd.h>

struct arguments {
    struct service service;
    char *const *command;
    struct recording_options recording;
    bool has_max_pause;
    struct probe_choices probes;
};

enum {
    OPTION_DURATION = 256,
    OPTION_SCAN,
    OPTION_SNAPSHOT,
    OPTION_MAX_PAUSE,
    OPTION_CALL_GRAPH,
    OPTION_STACK_SIZE,
    OPTION_BUFFER
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "The recording:", 2},
    {"output", 'o', "FILE", 0, "write to FILE (default perf.data), or to standard output for -", 0},
    {"duration", OPTION_DURATION, "TIME", 0, "stop after TIME, such as 40s or 5m", 0},
    {"scan", OPTION_SCAN, NULL, 0,
     "at the end, find out which blocks are lost and what holds the others", 0},
    {"snapshot", OPTION_SNAPSHOT, "WAY", 0, SNAPSHOT_HELP, 0},
    {"max-pause", OPTION_MAX_PAUSE, "TIME", 0,
     "hold a process still for up to TIME: for --scan (default 1s), or to attach while it starts "
     "threads (default 2s)",
     0},
    {NULL, 0, NULL, 0, "Stacks and buffers:", 3},
    {"call-graph", OPTION_CALL_GRAPH, "dwarf|fp|none", 0,
     "how to get stacks (default dwarf, which needs no frame pointers)", 0},
    {"stack-size", OPTION_STACK_SIZE, "BYTES", 0,
     "how much of the stack dwarf may look at (default 32K, at most 64K)", 0},
    {"buffer", OPTION_BUFFER, "BYTES", 0, "the kernel's buffer for each CPU (default up to 256M)",
     0},
    {0},
};

static uint32_t option_stack_size(const struct argp_state *state, const char *text)
{
    uint64_t size = option_size(state, "--stack-size", text, 64, 64 * KIB);
    return (uint32_t)MIN(size, MAX_STACK_SIZE) & ~7U;
}

/* Takes perf's "dwarf,SIZE" too, which is how the summary's advice spells it. */
static void parse_call_graph(const struct argp_state *state, const char *text,
                             struct recording_options *recording)
{
    static const char *const names[] = {
        [CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_NONE] = "none"};
    if (strncmp(text, "dwarf,", strlen("dwarf,")) == 0) {
        recording->stack_size = option_stack_size(state, text + strlen("dwarf,"));
        text = "dwarf";
    }
    for (recording->call_graph = 0; recording->call_graph < COUNT_OF(names);
         recording->call_graph++)
        if (strcmp(text, names[recording->call_graph]) == 0)
            return;
    argp_error(state, "--call-graph needs dwarf, fp or none, not `%s`", text);
}

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    const struct recording_options *recording = &arguments->recording;
    if (!names_target(&arguments->service) == !arguments->command)
        argp_error(state, "give either --pid N or -- COMMAND, or else --cgroup NAME");
    if (recording->snapshot.way != SNAPSHOT_AUTO && !recording->scans)
        argp_error(state, "--snapshot needs --scan");
    if (strcmp(recording->output, "-") == 0 && isatty(STDOUT_FILENO))
        argp_error(state,
                   "a recording is binary; pipe it into `perf-leak analyze`, or name a file");
    if (recording->buffer_size && recording->call_graph == CALL_GRAPH_DWARF &&
        recording->buffer_size < 2 * (uint64_t)recording->stack_size)
        argp_error(state, "--buffer must be at least twice --stack-size");
}

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    struct recording_options *recording = &arguments->recording;
    switch (key) {
    case 'o':
        recording->output = destination_is_standard_output(value) ? "-" : value;
        break;
    case OPTION_DURATION:
        recording->duration = option_time(state, "--duration", value);
        if (recording->duration == 0)
            argp_error(state, "--duration needs a time above 0");
        break;
    case OPTION_SCAN:
        recording->scans = true;
        break;
    case OPTION_SNAPSHOT:
        option_snapshot(state, value, &recording->snapshot);
        break;
    case OPTION_MAX_PAUSE:
        recording->longest_pause = option_time(state, "--max-pause", value);
        recording->snapshot.max_pause = recording->longest_pause;
        arguments->has_max_pause = true;
        break;
    case OPTION_CALL_GRAPH:
        parse_call_graph(state, value, recording);
        break;
    case OPTION_STACK_SIZE:
        recording->stack_size = option_stack_size(state, value);
        break;
    case OPTION_BUFFER:
        /* The kernel wants a power of two. */
        recording->buffer_size =
            UINT64_C(2) << (63 -
                            __builtin_clzll(
                                option_size(state, "--buffer", value, 4 * KIB, 1024 * MIB) - 1));
        break;
    case ARGP_KEY_ARGS:
        arguments->command = state->argv + state->next;
        break;
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->service;
        state->child_inputs[1] = &arguments->probes;
        state->child_inputs[2] = &arguments->probes.request;
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .children =
        (const struct argp_child[]){
            {&target_options, 0, "Whom to attach to:", 1},
            {&probe_options, 0, "What to trace:", 4},
            {&sample_options, 0, "For a busy target, at the price of patching its code:", 5},
            {0}},
    .flags = ARGP_IN_ORDER,
    .operands = "--pid N\n--cgroup PATH|UNIT\n-- COMMAND...",
    .doc = "Trace the allocations of a process, with its threads and children, until Ctrl-C or "
           "until they have all ended. The process is left running."
           "\vExamples:\n"
           "  perf-leak record --pid 4711 --duration 30s --scan\n"
           "  perf-leak record --cgroup nginx.service --duration 30s\n"
           "  perf-leak record --pid 4711 --sample 512K --duration 1h\n"
           "  perf-leak record --mark handle_request -- ./server --port 8080\n"
           "  perf-leak record --pid 4711 -o - | perf-leak analyze",
};

/* Once the target is free, another signal may end a wait for a reader that has stalled. */
static void release_signals(struct recording *recording)
{
    release_ending_signals(recording->stop);
}

static struct error *plan_and_record(struct arguments *arguments, struct child *child)
{
    allow_many_descriptors();
    CLEANUP(target_deinit) struct target target;
    TRY(find_target(&target, &arguments->service, arguments->command));
    CLEANUP(plan_deinit) struct plan plan;
    TRY(plan_aloud(&plan, &target, &arguments->probes.request));

    announce_sampling(&arguments->probes.request);

    AUTO_CLOSE int signals = catch_ending_signals();
    struct recording recording = {
        .target = &target,
        .plan = &plan,
        .child = child,
        .service = &arguments->service,
        .stop = signals,
        .options = arguments->recording,
        .observer = {say_started, show_progress, warn_at_once, release_signals, NULL}};
    struct error *error = record(&recording);
    say_recording_outcome(&recording);
    warnings_deinit(&recording.warnings);
    return error;
}

static struct error *run(struct arguments *arguments)
{
    const char *output = arguments->recording.output;
    TRY(uprobes_check());
    TRY(destination_check(output));
    if (!arguments->command)
        return plan_and_record(arguments, NULL);
    CLEANUP(child_deinit) struct child child = {0};
    TRY(child_fork(&child, arguments->command, strcmp(output, "-") == 0));
    return plan_and_record(arguments, &child);
}

int run_record(int argc, char **argv)
{
    struct arguments arguments = {
        .recording = {.output = "perf.data",
                      .stack_size = DEFAULT_STACK_SIZE,
                      .snapshot = {SNAPSHOT_AUTO, .max_pause = DEFAULT_MAX_PAUSE}},
    };
    parse_command_line(&syntax, argc, argv, &arguments);
    if (!arguments.has_max_pause)
        arguments.recording.longest_pause =
            arguments.probes.has_force ? UINT64_MAX : DEFAULT_LONGEST_PAUSE;
    struct error *error = run(&arguments);
    probe_request_deinit(&arguments.probes.request);
    service_deinit(&arguments.service);
    return conclude(error);
}
