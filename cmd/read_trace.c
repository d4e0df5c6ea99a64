#include "read_trace.h"

#include "base/io/file.h"
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUIET_TIME (500 * MILLISECOND) /* a short analysis shows no bar at all */
#define REDRAW_TIME (100 * MILLISECOND)

static struct {
    nanoseconds started, next_draw;
    bool is_drawn;
} bar;

void take_replay_option(struct replay_options *options, int key, const char *value,
                        const struct argp_state *state)
{
    if (key == 'p') {
        option_pid(state, value, &options->pid);
    } else if (key == OPTION_RESOURCE) {
        option_text("--resource", value, &options->resource);
    } else if (key == OPTION_SYMFS) {
        option_symfs(value, &options->symfs);
    }
}

static mode_t standard_input_type(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

struct trace_source default_trace(void)
{
    static const char *const paths[] = {"perf.data", "-"};
    mode_t type = standard_input_type();
    return (struct trace_source){.paths = &paths[type == S_IFIFO || type == S_IFREG],
                                 .path_count = 1};
}

struct trace_source named_trace(const struct argp_state *state)
{
    return (struct trace_source){.paths = (const char *const *)state->argv + state->next,
                                 .path_count = (size_t)(state->argc - state->next)};
}

/* A stream has no end to estimate, and the recorder that feeds it has the terminal's last line. */
static void draw_bar(uint64_t done, uint64_t total)
{
    static const char full[] = "##############################";
    nanoseconds now = time_now();
    if (total == 0 || done == 0 || now < bar.next_draw)
        return;
    double share = MIN((double)done / (double)total, 1);
    nanoseconds left = (nanoseconds)((double)(now - bar.started) * (1 - share) / share);
    int width = (int)strlen(full);
    fprintf(stderr, "\r[%-*.*s] %3.0f%% of %s, %s left\033[K", width, (int)(share * width), full,
            100 * share, format_bytes((double)total).text, format_duration(left).text);
    bar.next_draw = now + REDRAW_TIME;
    bar.is_drawn = true;
}

static void wait_for_recorder(int number)
{
    (void)number;
}

struct error *read_trace(struct replay *replay, struct trace_source source,
                         const struct replay_options *options)
{
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    if (before.sa_handler != SIG_IGN && strcmp(source.paths[0], "-") == 0 &&
        standard_input_type() == S_IFIFO)
        sigaction(SIGINT,
                  &(struct sigaction){.sa_handler = wait_for_recorder,
                                      .sa_flags = (int)(SA_RESETHAND | SA_RESTART)},
                  NULL);

    bar.started = time_now();
    bar.next_draw = bar.started + QUIET_TIME;
    bar.is_drawn = false;
    source.progress = isatty(STDERR_FILENO) ? draw_bar : NULL;
    allow_many_descriptors();

    struct error *error = replay_run(replay, &source, options);
    sigaction(SIGINT, &before, NULL);
    if (bar.is_drawn)
        fputs("\r\033[K", stderr);
    if (error)
        say_warnings(&replay->warnings);
    return error;
}
