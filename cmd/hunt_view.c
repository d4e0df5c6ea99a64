/* The cursor rests at the view's top, and lines do not wrap. So erasing from the cursor down
 * removes the view and nothing else, however the terminal was resized in between. */
#include "hunt_view.h"

#include "base/io/clock.h"
#include "base/span.h"
#include "command.h"
#include "report/text/leads.h"
#include "report/words/hunt_words.h"

#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_TIME (200 * MILLISECOND)
#define MOST_LEADS 5
/* Not from the first column: in the top row, tmux would take that for clearing the screen, and keep
 * the view in its history. */
#define ERASE_DOWN "\r \033[J\r"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static struct {
    bool is_terminal, is_drawn, has_announced;
    enum hunt_phase phase;
    nanoseconds next_draw;
    char *leads;
    char *_Atomic fresh_leads; /* from the replay's thread */
} view;

static void erase(void)
{
    if (view.is_drawn)
        fputs(ERASE_DOWN, stderr);
    view.is_drawn = false;
}

static char *describe_status(const struct hunt *hunt)
{
    static const char *const phases[] = {[HUNT_SCANNING] = "scanning the heap",
                                         [HUNT_TRACING] = "tracing",
                                         [HUNT_WAITING] = "waiting to scan again, at no cost",
                                         [HUNT_CONCLUDING] = "concluding"};
    const struct recording_progress *progress = &hunt->recording.progress;
    char *text =
        must_format("%.1f s  %s", to_seconds(clock_now() - hunt->start), phases[hunt->phase]);
    if (hunt->phase == HUNT_TRACING)
        must_append(&text, ": ", "%s events", format_count(progress->events).text);
    if (hunt->phase == HUNT_TRACING && cost_is_high(progress->cost)) {
        AUTO_FREE char *slower = describe_slowdown(progress->cost.slowdown);
        must_append(&text, "; ", "the target is %s", slower);
    }
    if (hunt->phase == HUNT_TRACING || hunt->phase == HUNT_WAITING)
        must_append(&text, ".  ", "Ctrl-C gives the report so far");
    return text;
}

static void draw(const struct hunt *hunt)
{
    char *fresh = atomic_exchange(&view.fresh_leads, NULL);
    if (fresh) {
        free(view.leads);
        view.leads = fresh;
    }
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    AUTO_FREE char *status = describe_status(hunt);
    /* A line that is too long leaves its last character at the edge, so that is a space. */
    AUTO_FREE char *text = must_format(ERASE_DOWN WRAP_OFF "%s ", status);
    unsigned below = 0;
    for (struct span rest = span_of(view.leads ?: "");
         !span_is_empty(rest) && below + 1 < (size.ws_row ?: 24U); below++) {
        struct span line = span_take_until(&rest, '\n');
        must_append(&text, "", "\r\n%.*s ", SPAN_ARGUMENTS(line));
    }
    if (below > 0)
        must_append(&text, "", "\033[%uA", below);
    fprintf(stderr, "%s" WRAP_ON "\r", text);
    view.is_drawn = true;
}

static void announce(const struct hunt *hunt)
{
    const struct recording *recording = &hunt->recording;
    size_t members = recording->target->members.count;
    AUTO_FREE char *more = members > 1 ? must_format(" and %zu more", members - 1) : NULL;
    say("hunting in process %d%s; Ctrl-C gives the report so far",
        recording->child ? recording->child->pid : recording->target->pid, more ?: "");
    view.has_announced = true;
}

static void show_progress(const struct hunt *hunt)
{
    nanoseconds now = time_now();
    if (!view.is_terminal) {
        if (!view.has_announced && (hunt->phase == HUNT_TRACING || hunt->phase == HUNT_WAITING))
            announce(hunt);
    } else if ((hunt->phase != view.phase || now >= view.next_draw) && can_say_now()) {
        draw(hunt);
        view.phase = hunt->phase;
        view.next_draw = now + REDRAW_TIME;
    }
}

static void take_findings(const struct findings *findings)
{
    free(atomic_exchange(&view.fresh_leads, describe_leads(findings, MOST_LEADS)));
}

static void warn(const char *warning)
{
    erase();
    say("warning: %s", warning);
}

struct hunt_observer hunt_view_open(void)
{
    view.is_terminal = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
    return (struct hunt_observer){show_progress, view.is_terminal ? take_findings : NULL, warn};
}

void hunt_view_close(void)
{
    erase();
    free(view.leads);
    free(view.fresh_leads);
}
