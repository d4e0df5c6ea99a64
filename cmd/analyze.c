#include "base/io/destination.h"
#include "base/io/file.h"
#include "command.h"
#include "read_trace.h"
#include "report/fail_on.h"
#include "report/report.h"

#include <fcntl.h>
#include <unistd.h>

struct arguments {
    struct trace_source trace;
    struct replay_options replay;
    struct report_request report;
    ARRAY(const char *) suppression_files;
    struct fail_on fail_on;
};

enum {
    OPTION_FORMAT = 256,
    OPTION_BY,
    OPTION_FIELDS,
    OPTION_TOP,
    OPTION_SIZE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_SUPPRESSIONS,
    OPTION_CYCLES,
    OPTION_FAIL_ON
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "What to print:", 1},
    {"format", OPTION_FORMAT, "FORMAT", 0,
     "text (the default), json, columns, folded, pprof or html", 0},
    {"by", OPTION_BY, "TABLE", 0, "one table in full: block, size, backtrace, finding or time", 0},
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
    {"fail-on", OPTION_FAIL_ON, "LIST", 0,
     "exit with status 3 on any of these, separated by commas: leak, loss (of events), unreachable",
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

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    const struct replay_options *replay = &arguments->replay;
    if (replay->window_end == WINDOW_TO_TIME && replay->to < replay->filter.from)
        argp_error(state, "--to must not be earlier than --from");
    usage_check(state, report_check_usage(&arguments->report));
}

/* The options that decide what is found, as against how it is printed. */
static void take_question(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    switch (key) {
    case OPTION_SIZE:
        warn_if_repeated("--size", arguments->replay.filter.has_size);
        arguments->replay.filter.has_size = true;
        arguments->replay.filter.size = option_number(state, "--size", value);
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
        arguments->report.cycles = option_positive(state, "--cycles", value);
        break;
    case OPTION_FAIL_ON:
        usage_check(state, fail_on_parse(&arguments->fail_on, value));
        break;
    default:
        take_replay_option(&arguments->replay, key, value, state);
    }
}

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    switch (key) {
    case OPTION_FORMAT:
        arguments->report.format = report_find_format(value);
        if (!arguments->report.format)
            argp_error(state, "there is no format `%s`", value);
        break;
    case OPTION_BY:
        arguments->report.options.table = report_find_table(value);
        if (arguments->report.options.table == TABLE_DEFAULT)
            argp_error(state,
                       "there is no table `%s`; choose block, size, backtrace, finding or time",
                       value);
        break;
    case OPTION_FIELDS:
        arguments->report.options.fields = value;
        break;
    case OPTION_TOP:
        arguments->report.options.top = option_positive(state, "--top", value);
        break;
    case 'o':
        arguments->report.output = value;
        break;
    case ARGP_KEY_ARGS:
        arguments->trace = named_trace(state);
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    default:
        take_question(context, key, value, state);
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .operands = "[TRACE...]",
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
    const char *output = arguments->report.output;
    for (size_t i = 0; output && i < arguments->trace.path_count; i++) {
        const char *path = arguments->trace.paths[i];
        AUTO_CLOSE int trace =
            strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_PATH | O_CLOEXEC);
        if (same_file(trace, output))
            return error_new("%s is the trace itself; write the report elsewhere", output);
    }
    return destination_check(output);
}

static struct error *analyze(const struct arguments *arguments, bool *fails)
{
    TRY(check_output(arguments));
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    ARRAY_FOR_EACH(path, &arguments->suppression_files)
        TRY(suppressions_read(&suppressions, *path));
    CLEANUP(replay_deinit) struct replay replay;
    struct replay_options question = arguments->replay;
    question.takes_any_resource =
        report_is_summary(&arguments->report) && question.window_end != WINDOW_TO_PEAK;
    question.wants_all_lines = !report_is_summary(&arguments->report);
    TRY(report_explain_refusal(read_trace(&replay, arguments->trace, &question), &replay));

    struct report_request request = arguments->report;
    request.suppressions = &suppressions;
    CLEANUP(findings_deinit) struct findings findings;
    report_gather(&findings, &replay, &request);
    say_warnings(&findings.warnings);
    TRY(report_write(&findings, &request));
    const struct subject subject = subject_of_findings(&findings);
    return fail_on_check(arguments->fail_on, &subject, say, fails);
}

int run_analyze(int argc, char **argv)
{
    struct arguments arguments = {.trace = default_trace(),
                                  .report.format = report_find_format("text")};
    parse_command_line(&syntax, argc, argv, &arguments);
    bool fails = false;
    int status = conclude(analyze(&arguments, &fails));
    ARRAY_FREE(&arguments.suppression_files);
    return fails ? STATUS_CONDITION : status;
}
