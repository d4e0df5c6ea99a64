#include "record_status.h"

#include "base/io/ending.h"
#include "base/text.h"
#include "command.h"
#include "report/words/hunt_words.h"
#include "report/words/sampling_words.h"

#include <unistd.h>

#define REDRAW_TIME (500 * MILLISECOND)

static struct {
    struct recording_progress previous;
    bool is_drawn, has_warned;
} status;

static void erase_line(void)
{
    if (status.is_drawn)
        fputs("\r\033[K", stderr);
    status.is_drawn = false;
}

static void say_children_left_out(const struct service *service)
{
    AUTO_FREE pid_array children = {0};
    ARRAY_FOR_EACH(pid, &service->pids) {
        AUTO_FREE pid_array own = proc_children(*pid);
        ARRAY_APPEND(&children, own.items, own.count);
    }
    ARRAY_FOR_EACH(pid, &service->pids)
        ARRAY_KEEP_IF(child, &children, *child != *pid);
    ARRAY_KEEP_IF(child, &children, *child != getpid() && proc_has_memory(*child));
    if (children.count > 0)
        say("its %zu child%s left out; --tree would trace %s too", children.count,
            children.count == 1 ? " is" : "ren are", children.count == 1 ? "it" : "them");
}

void say_started(struct recording *recording)
{
    if (recording->pause > 0)
        say("held the process still for %s, %s", format_duration(recording->pause).text,
            sampling_is_on(&recording->plan->sampling)
                ? "in order to patch it"
                : "because it was starting threads or children");
    const struct target *target = recording->target;
    if (!recording->child && !service_may_grow(recording->service))
        say_children_left_out(recording->service);
    if (target->members.count > 1)
        say("recording process %d and %zu more; Ctrl-C stops", target->pid,
            target->members.count - 1);
    else
        say("recording process %d; Ctrl-C stops",
            recording->child ? recording->child->pid : target->pid);
}

void show_progress(struct recording *recording)
{
    const struct recording_progress *progress = &recording->progress;
    nanoseconds interval = progress->elapsed - status.previous.elapsed;
    if (interval < REDRAW_TIME || !can_say_now())
        return;
    uint64_t hits = progress->hits + progress->lost - status.previous.hits - status.previous.lost;
    double rate = (double)hits / to_seconds(interval);
    status.previous = *progress;

    if (cost_is_high(progress->cost) && !status.has_warned) {
        erase_line();
        AUTO_FREE char *slower = describe_slowdown(progress->cost.slowdown);
        bool is_of_births = progress->cost.is_of_births;
        const char *remedy = is_of_births || !recording->plan->traces_heap
                                 ? NULL
                                 : advise_on_cost(&recording->plan->sampling);
        say("warning: the probes slow the target badly: it is %s while traced%s; keep the "
            "recording short%s%s",
            slower, is_of_births ? ", as it starts many threads or processes" : "",
            remedy ? ", or " : "", remedy ?: "");
        status.has_warned = true;
    }
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r%s  %s events  %s/s  %s lost\033[K",
                format_duration(progress->elapsed).text, format_count(progress->events).text,
                format_count((uint64_t)rate).text, format_count(progress->lost).text);
        status.is_drawn = true;
    }
}

void warn_at_once(const char *warning)
{
    erase_line();
    say("warning: %s", warning);
}

static void say_scan(const struct scan_outcome *scan)
{
    if (scan->processes > 1)
        say("scanned %zu processes, holding each still for at most %s", scan->processes,
            format_duration(scan->pause).text);
    else if (scan->processes == 1 && scan->pause > 0)
        say("scanned the process, holding it still for %s", format_duration(scan->pause).text);
    else if (scan->processes == 1)
        say("scanned the command at its exit");
}

static void say_totals(const struct recording *recording)
{
    const struct recording_progress *progress = &recording->progress;
    const char *output = recording->options.output;
    bool is_stream = strcmp(output, "-") == 0;
    AUTO_FREE char *losses = NULL;
    if (progress->unwritten_events > 0)
        must_append(&losses, ", ", "CUT SHORT: %s more could not be written",
                    format_count(progress->unwritten_events).text);
    if (progress->lost > 0)
        must_append(&losses, ", ", "%s lost", format_count(progress->lost).text);
    say("%s events in %s, %s; %s written to %s", format_count(progress->events).text,
        format_duration(progress->elapsed).text, losses ?: "none lost",
        format_bytes((double)progress->bytes_written).text, is_stream ? "standard output" : output);
    if (progress->lost > 0)
        say("warning: %s; %s",
            progress->lost_releases > 0
                ? "frees were among the lost events, and will show as leaks"
                : "no free was lost, so leaks may be undercounted but are not invented",
            recording->output_fell_behind
                ? "the output was not taken fast enough"
                : "a larger --buffer or a smaller --stack-size would help");
    if (progress->hits == 0 && sampling_is_on(&recording->plan->sampling))
        say("warning: no block was chosen; `perf-leak analyze` says what to try");
    else if (progress->hits == 0)
        say("warning: no probe fired%s", recording->target_has_ended
                                             ? " before the process ended"
                                             : "; was the process idle? If it grew all the same, "
                                               "`perf-leak analyze` says what to try");
    if (is_stream || (progress->hits == 0 && recording->scan.processes == 0) ||
        progress->events == 0)
        return;
    AUTO_FREE char *quoted = text_shell_quoted(output);
    say("next: %sperf-leak analyze %s%s", getenv("SUDO_USER") ? "sudo " : "",
        output[0] == '-' ? "./" : "", quoted);
}

void say_recording_outcome(struct recording *recording)
{
    erase_line();
    say_warnings(&recording->warnings);
    if (!recording->has_started)
        return;
    if (recording->child) {
        AUTO_FREE char *ending = child_describe(recording->child);
        say("the command %s", ending);
    } else if (recording->target_has_ended) {
        AUTO_FREE char *ending = describe_ending(recording->target_status);
        say("process %d %s during the recording", recording->target->pid, ending);
    }
    say_scan(&recording->scan);
    say_totals(recording);
}
