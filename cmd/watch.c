#include "base/io/file.h"
#include "command.h"
#include "target_options.h"
#include "watch/summary.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct arguments {
    struct service service;
    struct watch_options watch;
};

enum {
    OPTION_INTERVAL = 256,
    OPTION_DURATION,
    OPTION_FIELDS
};

static const struct argp_option options[] = {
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
    struct service *service = &((struct arguments *)context)->service;
    struct watch_options *arguments = &((struct arguments *)context)->watch;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = service;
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
        if (!names_target(service))
            argp_error(state, "name the process with --pid, or a service with --cgroup");
        break;
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .children = (const struct argp_child[]){{&target_options, 0, NULL, 1}, {0}},
    .doc = "See what kind of thing a process is accumulating. Prints a line of numbers at each "
           "reading, and at the end the growth rates and the command to try next. Needs no probes, "
           "nor root for your own process."
           "\vExamples:\n"
           "  perf-leak watch --pid 4242 --duration 1m\n"
           "  perf-leak watch --cgroup nginx.service --fields time,heap,anonymous,descriptors\n"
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

static struct error *run(struct arguments *arguments)
{
    TRY(service_open(&arguments->service));
    AUTO_CLOSE int interruptions = arguments->watch.stop = catch_interruptions();
    if (interruptions < 0)
        return error_from_errno("cannot wait for signals");
    allow_many_descriptors();

    CLEANUP(watch_deinit) struct watch watch;
    TRY(watch_run(&watch, &arguments->watch));
    if (isatty(STDERR_FILENO))
        fputc('\n', stderr); /* past the ^C */
    write_watch_summary(stderr, &watch);
    return NULL;
}

int run_watch(int argc, char **argv)
{
    struct arguments arguments = {
        .watch = {&arguments.service, SECOND, .out = stdout, .out_name = "standard output"}};
    error_free(gauge_list_parse("time,rss", &arguments.watch.columns));
    parse_command_line(&syntax, argc, argv, &arguments);
    struct error *error = run(&arguments);
    service_deinit(&arguments.service);
    return conclude(error);
}
