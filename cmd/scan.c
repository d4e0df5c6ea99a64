#include "scan/result/scan.h"

#include "base/io/destination.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "command.h"
#include "process/image/core.h"
#include "process/image/live.h"
#include "report/fail_on.h"
#include "report/scan/scan_columns.h"
#include "report/scan/scan_json.h"
#include "report/scan/scan_text.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

typedef void scan_writer(FILE *out, const struct scan_report *report, size_t top);

struct arguments {
    int32_t pid;
    const char *core;
    nanoseconds interval, max_pause; /* 0 if not given */
    struct scan_request request;
    scan_writer *write;
    size_t top;
    const char *output;
    struct fail_on fail_on;
};

enum {
    OPTION_CORE = 256,
    OPTION_INTERVAL,
    OPTION_MAX_PAUSE,
    OPTION_FORMAT,
    OPTION_TOP,
    OPTION_CONTENTS,
    OPTION_FAIL_ON,
    OPTION_SYMFS,
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "What to scan:", 1},
    {"pid", 'p', "N", 0, "a running process, which is paused while its memory is copied", 0},
    {"core", OPTION_CORE, "FILE", 0, "a core file, from the kernel or gcore", 0},
    {"interval", OPTION_INTERVAL, "TIME", 0, "scan twice, TIME apart, and rank by growth", 0},
    {"max-pause", OPTION_MAX_PAUSE, "TIME", 0, "refuse a longer pause; the default is 1s", 0},
    {"symfs", OPTION_SYMFS, "DIR", 0, "look for the program's files under DIR", 0},
    {NULL, 0, NULL, 0, "What to print:", 2},
    {"format", OPTION_FORMAT, "FORMAT", 0, "text (the default), json or columns", 0},
    {"top", OPTION_TOP, "N", 0, "the first N rows of each table", 0},
    {"contents", OPTION_CONTENTS, NULL, 0, "a sample of each group, which may hold secrets", 0},
    {"output", 'o', "FILE", 0, "write to FILE, replacing it only on success", 0},
    {"fail-on", OPTION_FAIL_ON, "unreachable", 0, "exit with status 3 if any block is lost", 0},
    {0},
};

static scan_writer *option_format(const struct argp_state *state, const char *name)
{
    static const struct {
        const char *name;
        scan_writer *write;
    } formats[] = {
        {"text", write_scan_text}, {"json", write_scan_json}, {"columns", write_scan_columns}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return formats[i].write;
    argp_error(state, "there is no format `%s`; choose text, json or columns", name);
    return NULL;
}

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    if (!arguments->pid == !arguments->core)
        argp_error(state, "name either a process with --pid or a core file with --core");
    if (arguments->core && (arguments->interval || arguments->max_pause))
        argp_error(state, "%s needs a running process, not a core file",
                   arguments->interval ? "--interval" : "--max-pause");
}

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    switch (key) {
    case 'p':
        option_pid(state, value, &arguments->pid);
        break;
    case OPTION_CORE:
        option_text("--core", value, &arguments->core);
        break;
    case OPTION_INTERVAL:
        arguments->interval = option_period(state, "--interval", value);
        break;
    case OPTION_MAX_PAUSE:
        arguments->max_pause = option_period(state, "--max-pause", value);
        break;
    case OPTION_SYMFS:
        option_symfs(value, &arguments->request.symfs);
        break;
    case OPTION_FORMAT:
        arguments->write = option_format(state, value);
        break;
    case OPTION_TOP:
        arguments->top = option_positive(state, "--top", value);
        break;
    case OPTION_CONTENTS:
        arguments->request.wants_contents = true;
        break;
    case 'o':
        arguments->output = value;
        break;
    case OPTION_FAIL_ON:
        if (strcmp(value, "unreachable") != 0)
            argp_error(state, "--fail-on takes only `unreachable` here, not `%s`", value);
        arguments->fail_on.unreachable = true;
        break;
    case ARGP_KEY_ARG:
        argp_error(state, "name a process with --pid, or a core file with --core");
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .doc =
        "Show what is in a heap already: what is lost, and what holds the rest. Needs no probes, "
        "no restart and no debug symbols."
        "\vExamples:\n"
        "  sudo perf-leak scan --pid 4242\n"
        "  sudo perf-leak scan --pid 4242 --interval 30s\n"
        "  perf-leak scan --core core.4242 --format json",
};

static struct error *scan_core(const struct arguments *arguments, struct observation *seen)
{
    CLEANUP(image_deinit) struct process_image image = {0};
    TRY(image_of_core(arguments->core, &image));
    struct stored_scan *scan =
        ARRAY_PUSH(&seen->scans, (struct stored_scan){.moment = SCAN_BEFORE});
    return scan_image(&image, &arguments->request, &scan->result, NULL);
}

/* Ctrl-C ends the wait, and only a second one the program. */
static void wait_until(nanoseconds end)
{
    sigset_t interruption;
    sigset_t before;
    sigemptyset(&interruption);
    sigaddset(&interruption, SIGINT);
    sigprocmask(SIG_BLOCK, &interruption, &before);
    for (nanoseconds now; (now = time_now()) < end;) {
        struct timespec left = {(time_t)((end - now) / SECOND), (long)((end - now) % SECOND)};
        if (sigtimedwait(&interruption, NULL, &left) == SIGINT)
            break;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static struct error *add_scan(const struct arguments *arguments, enum scan_moment moment,
                              struct observation *seen)
{
    struct stored_scan scan = {.moment = moment};
    TRY(scan_process(arguments->pid, arguments->max_pause ?: DEFAULT_MAX_PAUSE, &arguments->request,
                     &scan.result));
    scan.time = scan.result.time;
    ARRAY_PUSH(&seen->scans, scan);
    return NULL;
}

/* Returns false if there are no rates. The first scan is still worth having then. */
static bool scan_again(const struct arguments *arguments, struct observation *seen)
{
    if (isatty(STDERR_FILENO))
        say("scanning again in %s, or at Ctrl-C", format_duration(arguments->interval).text);
    wait_until(seen->scans.items[0].time + arguments->interval);
    struct error *error = add_scan(arguments, SCAN_LATER, seen);
    struct scan_result *last = &ARRAY_LAST(&seen->scans)->result;
    const bool is_same = !error && last->family == seen->scans.items[0].result.family;
    if (error)
        warnings_add(&last->warnings,
                     "this is the first scan, without rates; the second failed: %s",
                     error->message);
    else if (!is_same)
        warnings_add(&last->warnings,
                     "process %d started another program between the scans, so there are no rates",
                     last->pid);
    error_free(error);
    return is_same;
}

static struct error *scan_live(const struct arguments *arguments, struct observation *seen)
{
    CLEANUP(service_deinit) struct service service = {0};
    ARRAY_PUSH(&service.pids, arguments->pid);
    TRY(service_open(&service));
    CLEANUP(meter_deinit) struct meter meter = {.service = &service};
    meter_start(&meter);
    struct error *error = add_scan(arguments, SCAN_BEFORE, seen);
    const bool has_rates = !error && arguments->interval > 0 && scan_again(arguments, seen);
    seen->readings = meter_copy(&meter, has_rates ? ARRAY_LAST(&seen->scans)->time : 0);
    return error;
}

static struct error *check_output(const struct arguments *arguments)
{
    AUTO_CLOSE int core = arguments->core ? open(arguments->core, O_PATH | O_CLOEXEC) : -1;
    if (arguments->output && same_file(core, arguments->output))
        return error_new("%s is the core itself; write the report elsewhere", arguments->output);
    return destination_check(arguments->output);
}

static struct error *scan(const struct arguments *arguments, bool *fails)
{
    TRY(check_output(arguments));
    CLEANUP(observation_deinit) struct observation seen = {0};
    TRY(arguments->core ? scan_core(arguments, &seen) : scan_live(arguments, &seen));
    CLEANUP(scan_report_deinit) struct scan_report report;
    scan_report_init(&report, &seen);
    say_warnings(&report.warnings);

    struct output output;
    TRY(output_open(&output, arguments->output));
    arguments->write(output.stream, &report, arguments->top);
    TRY(output_close(&output, NULL));
    return fail_on_check(arguments->fail_on, &report.subject, say, fails);
}

int run_scan(int argc, char **argv)
{
    struct arguments arguments = {.write = write_scan_text};
    parse_command_line(&syntax, argc, argv, &arguments);
    bool fails = false;
    int status = conclude(scan(&arguments, &fails));
    return fails ? STATUS_CONDITION : status;
}
