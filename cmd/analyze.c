#include "base/io/destination.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "base/span.h"
#include "command.h"
#include "read_trace.h"
#include "report/report.h"

#include <fcntl.h>
#include <unistd.h>

struct arguments {
    struct trace_source trace;
    const char *output;
    const struct report_format *format;
    struct replay_options replay;
    struct report_options report;
    ARRAY(const char *) suppression_files;
    uint64_t cycles;
    bool fails_on_leak, fails_on_loss;
};

enum {
    OPTION_FORMAT = 256,
    OPTION_BY,
    OPTION_FIELDS,
    OPTION_TOP,
    OPTION_SIZE,
    OPTION_RESOURCE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_SUPPRESSIONS,
    OPTION_CYCLES,
    OPTION_FAIL_ON,
    OPTION_SYMFS
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "What to print:", 1},
    {"format", OPTION_FORMAT, "FORMAT", 0,
     "text (the default), json, columns, folded, pprof or html", 0},
    {"by", OPTION_BY, "TABLE", 0, "one table in full: block, size, backtrace or time", 0},
    {"fields", OPTION_FIELDS, "LIST", 0, "the columns, separated by commas", 0},
    {"top", OPTION_TOP, "N", 0, "only the first N rows of each table", 0},
    {"output", 'o', "FILE", 0, "write to FILE, replacing it only on success", 0},
    {NULL, 0, NULL, 0, "Which blocks:", 2},
    {"pid", 'p', "N", 0, "only those of this process", 0},
    {"size", OPTION_SIZE, "N", 0, "only those of exactly N bytes", 0},
    {"resource", OPTION_RESOURCE, "NAME", 0, "the resource to report, if not the heap", 0},
    {"from", OPTION_FROM, "TIME", 0, "only those allocated from TIME on", 0},
    {"to", OPTION_TO, "TIME", 0, "those held at TIME, or at the `peak`, and not at the end", 0},
    {"suppressions", OPTION_SUPPRESSIONS, "FILE", 0,
     "hide the sites that a LeakSanitizer or Valgrind file names; may be repeated", 0},
    {NULL, 0, NULL, 0, "Verdicts:", 3},
    {"cycles", OPTION_CYCLES, "N", 0, "the program did its work N times: give the leak per cycle",
     0},
    {"fail-on", OPTION_FAIL_ON, "LIST", 0, "exit with status 3 on a leak, on loss, or on leak,loss",
     0},
    {NULL, 0, NULL, 0, "Names:", 4},
    {"symfs", OPTION_SYMFS, "DIR", 0, "look for the traced files under DIR", 0},
    {0},
};

static void parse_window_end(const struct argp_state *state, const char *text,
                             struct replay_options *replay)
{
    replay->window_end = strcmp(text, "peak") == 0 ? WINDOW_TO_PEAK : WINDOW_TO_TIME;
    if (replay->window_end == WINDOW_TO_TIME && !parse_time(text, &replay->to))
        argp_error(state, "--to needs `peak` or a time such as 10, 250ms, 40s or 5m, not `%s`",
                   text);
}

static void parse_conditions(const struct argp_state *state, const char *text,
                             struct arguments *arguments)
{
    struct span rest = span_of(text);
    do {
        struct span name = span_trim(span_take_until(&rest, ','));
        if (span_equals(name, "leak"))
            arguments->fails_on_leak = true;
        else if (span_equals(name, "loss"))
            arguments->fails_on_loss = true;
        else
            argp_error(state, "--fail-on takes leak, loss or both, not `%.*s`",
                       SPAN_ARGUMENTS(name));
    } while (!span_is_empty(rest));
}

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    const struct replay_options *replay = &arguments->replay;
    if (replay->window_end == WINDOW_TO_TIME && replay->to < replay->filter.from)
        argp_error(state, "--to must not be earlier than --from");
    usage_check(state,
                report_check_usage(arguments->format, &arguments->report, arguments->output));
}

/* The options that decide what is found, as against how it is printed. */
static error_t parse_question(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case 'p':
        option_pid(state, value, &arguments->replay.pid);
        break;
    case OPTION_SIZE:
        warn_if_repeated("--size", arguments->replay.filter.has_size);
        arguments->replay.filter.has_size = true;
        arguments->replay.filter.size = option_number(state, "--size", value);
        break;
    case OPTION_RESOURCE:
        option_text("--resource", value, &arguments->replay.resource);
        break;
    case OPTION_FROM:
        arguments->replay.filter.from = option_time(state, "--from", value);
        break;
    case OPTION_TO:
        parse_window_end(state, value, &arguments->replay);
        break;
    case OPTION_SUPPRESSIONS:
        ARRAY_PUSH(&arguments->suppression_files, value);
        break;
    case OPTION_CYCLES:
        arguments->cycles = option_positive(state, "--cycles", value);
        break;
    case OPTION_FAIL_ON:
        parse_conditions(state, value, arguments);
        break;
    case OPTION_SYMFS:
        option_symfs(value, &arguments->replay.symfs);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case OPTION_FORMAT:
        arguments->format = report_find_format(value);
        if (!arguments->format)
            argp_error(state, "there is no format `%s`", value);
        break;
    case OPTION_BY:
        arguments->report.table = report_find_table(value);
        if (arguments->report.table == TABLE_DEFAULT)
            argp_error(state, "there is no table `%s`; choose block, size, backtrace or time",
                       value);
        break;
    case OPTION_FIELDS:
        arguments->report.fields = value;
        break;
    case OPTION_TOP:
        arguments->report.top = option_positive(state, "--top", value);
        break;
    case 'o':
        arguments->output = value;
        break;
    case ARGP_KEY_ARGS:
        arguments->trace = named_trace(state);
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    default:
        return parse_question(key, value, state);
    }
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[TRACE...]",
    .doc = "Report what a trace left unfreed, and which of it is leaking. TRACE is perf.data or "
           "`perf script` text; the "
           "default is standard input if that is a pipe or a file, and else ./perf.data."
           "\vExamples:\n"
           "  perf-leak analyze perf.data\n"
           "  perf script | perf-leak analyze --format json\n"
           "  perf-leak analyze --format columns | feedgnuplot --domain --points",
};

static struct error *check_output(const struct arguments *arguments)
{
    const char *output = arguments->output;
    for (size_t i = 0; output && i < arguments->trace.path_count; i++) {
        const char *path = arguments->trace.paths[i];
        AUTO_CLOSE int trace =
            strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_PATH | O_CLOEXEC);
        if (same_file(trace, output))
            return error_new("%s is the trace itself; write the report elsewhere", output);
    }
    return destination_check(output);
}

/* Says which condition of --fail-on holds, if any. */
static bool meets_condition(const struct findings *findings, const struct arguments *arguments)
{
    const struct trace_facts *trace = &findings->replay->trace;
    size_t leaks = findings->growth.sites[VERDICT_LEAK];
    bool has_leaks = arguments->fails_on_leak && leaks > 0;
    const char *loss = trace->truncated                         ? "the trace is cut short"
                       : trace->lost > 0                        ? "events were lost"
                       : replay_is_incomplete(findings->replay) ? "the trace is incomplete"
                                                                : NULL;
    bool has_loss = arguments->fails_on_loss && loss;
    if (has_leaks)
        say("--fail-on leak: %zu site%s", leaks, leaks == 1 ? " leaks" : "s leak");
    if (has_loss)
        say("--fail-on loss: %s", loss);
    else if (arguments->fails_on_loss && !trace->loss_is_known)
        say("warning: --fail-on loss: this input cannot tell of loss; analyze perf.data itself");
    if (arguments->fails_on_leak && !trace->has_times)
        say("warning: --fail-on leak: without times no site can be called a leak");
    return has_leaks || has_loss;
}

static struct error *report(struct replay *replay, struct suppressions *suppressions,
                            const struct arguments *arguments, bool *is_met)
{
    bool is_summary = arguments->format->write == write_text && !arguments->report.table;
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, replay,
                  &(struct findings_options){arguments->cycles, suppressions, is_summary});
    findings_check_modules(&findings, report_sites_shown(arguments->format, &arguments->report));
    say_warnings(&replay->warnings);

    struct output output;
    TRY(output_open(&output, arguments->output));
    TRY(output_close(&output,
                     arguments->format->write(output.stream, &findings, &arguments->report)));
    *is_met = meets_condition(&findings, arguments);
    return NULL;
}

static struct error *analyze(const struct arguments *arguments, bool *is_met)
{
    TRY(check_output(arguments));
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    ARRAY_FOR_EACH(path, &arguments->suppression_files)
        TRY(suppressions_read(&suppressions, *path));
    CLEANUP(replay_deinit) struct replay replay;
    TRY(read_trace(&replay, arguments->trace, &arguments->replay));
    return report(&replay, &suppressions, arguments, is_met);
}

int run_analyze(int argc, char **argv)
{
    struct arguments arguments = {.trace = default_trace(), .format = report_find_format("text")};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    bool is_met = false;
    int status = conclude(analyze(&arguments, &is_met));
    ARRAY_FREE(&arguments.suppression_files);
    return is_met ? STATUS_CONDITION : status;
}
