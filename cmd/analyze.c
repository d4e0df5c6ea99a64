#include "base/file.h"
#include "base/output.h"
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
};

enum {
    OPTION_FORMAT = 256,
    OPTION_BY,
    OPTION_FIELDS,
    OPTION_TOP,
    OPTION_SIZE,
    OPTION_RESOURCE,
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
    {NULL, 0, NULL, 0, "Names:", 3},
    {"symfs", OPTION_SYMFS, "DIR", 0, "look for the traced files under DIR", 0},
    {0},
};

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    if (arguments->report.fields && arguments->format->write != write_columns)
        argp_error(state, "--fields goes with --format columns");
    bool is_to_stdout = !arguments->output || strcmp(arguments->output, "-") == 0;
    if (strcmp(arguments->format->name, "pprof") == 0 && is_to_stdout && isatty(STDOUT_FILENO))
        argp_error(state, "pprof is binary and would garble the terminal; add -o FILE");
    usage_check(state, report_check_fields(&arguments->report));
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
    case 'p':
        arguments->replay.pid = option_pid(state, value);
        break;
    case OPTION_SIZE:
        arguments->replay.filter.has_size = true;
        arguments->replay.filter.size = option_number(state, "--size", value);
        break;
    case OPTION_RESOURCE:
        arguments->replay.resource = value;
        break;
    case OPTION_SYMFS:
        arguments->replay.symfs = value;
        break;
    case ARGP_KEY_ARGS:
        arguments->trace = named_trace(state);
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[TRACE]",
    .doc = "Report what a trace left unfreed. TRACE is perf.data or `perf script` text; the "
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
    return output_check(output);
}

static struct error *report(struct replay *replay, const struct arguments *arguments)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, replay);
    findings_check_modules(&findings, report_sites_shown(arguments->format, &arguments->report));
    say_warnings(&replay->warnings);

    struct output output;
    TRY(output_open(&output, arguments->output));
    return output_close(&output,
                        arguments->format->write(output.stream, &findings, &arguments->report));
}

static struct error *analyze(const struct arguments *arguments)
{
    TRY(check_output(arguments));
    CLEANUP(replay_deinit) struct replay replay;
    TRY(read_trace(&replay, arguments->trace, &arguments->replay));
    return report(&replay, arguments);
}

int run_analyze(int argc, char **argv)
{
    struct arguments arguments = {.trace = default_trace(), .format = report_find_format("text")};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    return conclude(analyze(&arguments));
}
