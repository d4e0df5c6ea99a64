#include "base/io/file.h"
#include "command.h"
#include "watch/summary.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    OPTION_INTERVAL = 256,
    OPTION_DURATION,
    OPTION_FIELDS
};

static const struct argp_option options[] = {
    {"pid", 'p', "N", 0, "the process to watch", 1},
    {"interval", OPTION_INTERVAL, "TIME", 0, "between readings; the default is 1s", 2},
    {"duration", OPTION_DURATION, "TIME", 0, "stop after this long, not only at Ctrl-C", 3},
    {"fields", OPTION_FIELDS, "LIST", 0,
     "the columns, separated by commas: time and rss (the default), heap, anonymous, file, stack, "
     "swap, virtual, mappings, descriptors, sockets, threads, shared; or all",
     4},
    {0},
};

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct watch_options *arguments = context;
    switch (key) {
    case 'p':
        option_pid(state, value, &arguments->pid);
        break;
    case OPTION_INTERVAL:
        arguments->interval = option_period(state, "--interval", value);
        break;
    case OPTION_DURATION:
        arguments->duration = option_period(state, "--duration", value);
        break;
    case OPTION_FIELDS:
        usage_check(state, gauge_list_parse(value, &arguments->columns));
        break;
    case ARGP_KEY_ARG:
        argp_error(state, "name the process with --pid");
        break;
    case ARGP_KEY_END:
        if (arguments->pid == 0)
            argp_error(state, "name the process with --pid");
        break;
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .doc = "See what kind of thing a process is accumulating. Prints a line of numbers at each "
           "reading, and at the end the growth rates and the command to try next. Needs no probes, "
           "nor root for your own process."
           "\vExamples:\n"
           "  perf-leak watch --pid 4242 --duration 1m\n"
           "  perf-leak watch --pid 4242 --fields time,heap,anonymous,descriptors\n"
           "  perf-leak watch --pid 4242 | feedgnuplot --stream --domain --lines",
};

/* The signals stay blocked, so that a second one cannot cut the closing report short. */
static int catch_interruptions(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int run_watch(int argc, char **argv)
{
    struct watch_options arguments = {
        .interval = SECOND, .out = stdout, .out_name = "standard output"};
    error_free(gauge_list_parse("time,rss", &arguments.columns));
    parse_command_line(&syntax, argc, argv, &arguments);
    AUTO_CLOSE int interruptions = arguments.stop = catch_interruptions();
    if (interruptions < 0)
        return conclude(error_from_errno("cannot wait for signals"));

    CLEANUP(watch_deinit) struct watch watch;
    struct error *error = watch_run(&watch, &arguments);
    if (!error) {
        if (isatty(STDERR_FILENO))
            fputc('\n', stderr); /* past the ^C */
        write_watch_summary(stderr, &watch);
    }
    return conclude(error);
}
