#include "base/io/file.h"

#include "base/io/output.h"
#include "command.h"
#include "findings/gather.h"
#include "read_trace.h"
#include "report/diff_report.h"
#include "report/scan/saved_scan.h"
#include "report/scan/scan_diff.h"

#include <fcntl.h>
#include <unistd.h>

struct arguments {
    struct trace_source runs;
    bool wants_json;
    struct replay_options replay;
};

enum {
    OPTION_FORMAT = 256
};

static const struct argp_option options[] = {
    {"format", OPTION_FORMAT, "FORMAT", 0, "text (the default) or json", 0},
    {"resource", OPTION_RESOURCE, "NAME", 0, "the resource of a trace, if not the heap", 0},
    {"symfs", OPTION_SYMFS, "DIR", 0, "look for the traced files under DIR", 0},
    {0},
};

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    switch (key) {
    case OPTION_FORMAT:
        if (strcmp(value, "text") != 0 && strcmp(value, "json") != 0)
            argp_error(state, "there is no format `%s`; choose text or json", value);
        arguments->wants_json = strcmp(value, "json") == 0;
        break;
    case ARGP_KEY_ARGS:
        arguments->runs = named_trace(state);
        break;
    case ARGP_KEY_END:
        if (arguments->runs.path_count != 2)
            argp_error(state, "give two traces or JSON reports: BEFORE and AFTER");
        else if (strcmp(arguments->runs.paths[0], "-") == 0 &&
                 strcmp(arguments->runs.paths[1], "-") == 0)
            argp_error(state, "only one of the two can be standard input");
        break;
    default:
        take_replay_option(&arguments->replay, key, value, state);
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .operands = "BEFORE AFTER",
    .doc = "Compare two runs: which leaks are new, gone, faster or slower. Each is a trace, "
           "or a report saved by `perf-leak analyze --format json`. Or compare two scans' JSON: "
           "which holders and losses have grown."
           "\vExample:\n"
           "  perf-leak analyze --format json -o before.json\n"
           "  (fix, rebuild and record again)\n"
           "  perf-leak diff before.json perf.data",
};

static struct error *load_trace(const char *path, const struct replay_options *replay_options,
                                struct digest *digest)
{
    CLEANUP(replay_deinit) struct replay replay;
    TRY(read_trace(&replay, (struct trace_source){.paths = &path, .path_count = 1},
                   replay_options));
    CLEANUP(findings_deinit) struct findings findings;
    findings_gather(&findings, &replay, &(struct findings_options){.sites_shown = SIZE_MAX});
    digest_of_findings(digest, &findings);
    return NULL;
}

/* A named pipe cannot be opened a second time, so the trace reader gets it as standard input. */
static struct error *load_piped_trace(int input, const struct replay_options *replay_options,
                                      struct digest *digest)
{
    AUTO_CLOSE int original = dup(STDIN_FILENO);
    dup2(input, STDIN_FILENO);
    struct error *error = load_trace("-", replay_options, digest);
    dup2(original, STDIN_FILENO);
    return error;
}

static struct error *load(const char *path, const struct replay_options *replay_options,
                          struct digest *digest)
{
    bool is_standard = strcmp(path, "-") == 0;
    const char *name = is_standard ? "standard input" : path;
    AUTO_CLOSE int input = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return error_from_errno("cannot open %s", name);
    if (digest_is_json(input))
        TRY(error_wrap(digest_read_json(digest, input), "%s", name));
    else if (!is_standard && lseek(input, 0, SEEK_CUR) < 0)
        TRY(error_wrap(load_piped_trace(input, replay_options, digest), "%s", name));
    else
        TRY(load_trace(path, replay_options, digest));
    ARRAY_FOR_EACH(message, &digest->warnings.messages)
        say("warning: %s: %s", name, *message);
    return NULL;
}

static struct error *load_scan(const char *path, const struct digest *digest,
                               struct scan_result *result)
{
    if (!digest->scan)
        return error_new("%s has a trace, and the other only a scan; give two of one kind", path);
    TRY(error_wrap(read_saved_scan(digest->scan, result), "%s", path));
    ARRAY_FOR_EACH(message, &result->warnings.messages)
        say("warning: %s: %s", path, *message);
    return NULL;
}

static struct error *diff_scans(const struct arguments *arguments, const struct digest *first,
                                const struct digest *second)
{
    CLEANUP(scan_result_deinit) struct scan_result before = {0};
    CLEANUP(scan_result_deinit) struct scan_result after = {0};
    TRY(load_scan(arguments->runs.paths[0], first, &before));
    TRY(load_scan(arguments->runs.paths[1], second, &after));
    struct output output;
    TRY(output_open(&output, NULL));
    (arguments->wants_json ? write_scan_diff_json : write_scan_diff_text)(output.stream, &before,
                                                                          &after);
    return output_close(&output, NULL);
}

static struct error *diff(const struct arguments *arguments)
{
    CLEANUP(digest_deinit) struct digest before = {0};
    CLEANUP(digest_deinit) struct digest after = {0};
    TRY(load(arguments->runs.paths[0], &arguments->replay, &before));
    TRY(load(arguments->runs.paths[1], &arguments->replay, &after));
    if (before.scan || after.scan)
        return diff_scans(arguments, &before, &after);
    CLEANUP(comparison_deinit) struct comparison comparison;
    TRY(comparison_init(&comparison, &before, &after));

    struct output output;
    TRY(output_open(&output, NULL));
    (arguments->wants_json ? write_diff_json : write_diff_text)(output.stream, &comparison);
    return output_close(&output, NULL);
}

int run_diff(int argc, char **argv)
{
    struct arguments arguments = {0};
    parse_command_line(&syntax, argc, argv, &arguments);
    return conclude(diff(&arguments));
}
