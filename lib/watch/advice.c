#include "watch/advice.h"

#include "base/text.h"

#include <math.h>
#include <unistd.h>

enum remedy {
    REMEDY_HEAP,
    REMEDY_MAPPINGS,
    REMEDY_STREAMS,
    REMEDY_SOCKETS,
    REMEDY_BACKTRACE,
    REMEDY_COUNT,
};

/* The process id goes between the two. */
static const struct {
    const char *before, *after;
} commands[REMEDY_COUNT] = {
    [REMEDY_HEAP] = {"perf-leak record --pid ", ""},
    [REMEDY_MAPPINGS] = {"perf-leak record --pid ", " --probes mmap"},
    [REMEDY_STREAMS] = {"perf-leak record --pid ", " --pair fopen:fclose"},
    [REMEDY_SOCKETS] = {"perf-leak record --pid ", " --pair socket:close"},
    [REMEDY_BACKTRACE] = {"gdb -batch -ex 'backtrace 40' -p ", ""},
};

#define BIT(gauge) (1U << GAUGE_##gauge)

/* In the order of the advice; each command is given once, for the first reason that holds. */
static const struct rule {
    unsigned rising, not_rising;
    enum remedy remedy;
    const char *reason;
} rules[] = {
    {BIT(THREADS), 0, REMEDY_MAPPINGS, "who starts the threads, by their stacks"},
    {BIT(SOCKETS), 0, REMEDY_SOCKETS, "who opens the sockets; for a server, accept4:close"},
    {BIT(DESCRIPTORS), BIT(SOCKETS), REMEDY_STREAMS,
     "who opens the files; or open:close, opendir:closedir"},
    {BIT(HEAP), 0, REMEDY_HEAP, "who allocates the heap"},
    {BIT(MAPPINGS), 0, REMEDY_MAPPINGS, "who makes the mappings"},
    {BIT(ANONYMOUS), BIT(THREADS), REMEDY_HEAP, "large blocks, or an allocator other than glibc's"},
    {BIT(ANONYMOUS), BIT(HEAP), REMEDY_MAPPINGS, "memory that the program maps itself"},
    {BIT(VIRTUAL), BIT(HEAP) | BIT(STACK) | BIT(ANONYMOUS), REMEDY_MAPPINGS,
     "who reserves the address space"},
    {BIT(STACK), 0, REMEDY_BACKTRACE, "what recurses ever deeper"},
    {BIT(SWAP) | BIT(VIRTUAL), BIT(THREADS), REMEDY_HEAP, "who allocates what is swapped out"},
    /* All that shows of another user's process. */
    {BIT(RSS), BIT(FILE) | BIT(STACK) | BIT(THREADS), REMEDY_HEAP, "who allocates the memory"},
};

static struct short_text format_value(enum gauge gauge, uint64_t value)
{
    return gauge_facts[gauge].is_bytes ? format_bytes((double)value) : format_count(value);
}

/* Per second, or else in the first unit of time that brings it to 1. */
static char *format_rate(enum gauge gauge, double per_second)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}};
    size_t unit = 0;
    while (per_second != 0 && fabs(per_second) * units[unit].seconds < 1 &&
           unit + 1 < COUNT_OF(units))
        unit++;
    double rate = per_second * units[unit].seconds;
    const char *sign = rate > 0 ? "+" : "";
    if (gauge_facts[gauge].is_bytes)
        return must_format("%s%s/%s", sign, format_bytes(rate).text, units[unit].name);
    return must_format("%s%.*f/%s", sign, rate != 0, rate, units[unit].name);
}

static void write_table(FILE *out, const struct watch *watch)
{
    static const char *const course_names[] = {
        [COURSE_LEVEL] = "level", [COURSE_GROWING] = "GROWING", [COURSE_ROSE] = "rose",
        [COURSE_FELL] = "fell",   [COURSE_VARIES] = "varies",
    };
    fprintf(out, "  %-12s %11s %11s %15s\n", "", "first", "last", "rate");
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++) {
        const struct series *series = &watch->series[gauge];
        enum course course = series_course(series);
        if (course == COURSE_UNKNOWN ||
            (course == COURSE_LEVEL && !watch->options.columns.has[gauge]))
            continue;
        AUTO_FREE char *rate = format_rate(gauge, series_per_second(series));
        fprintf(out, "  %-12s %11s %11s %15s  %s\n", gauge_facts[gauge].name,
                format_value(gauge, series->first).text, format_value(gauge, series->last).text,
                rate, course_names[course]);
    }
}

static unsigned gauges_on_course(const struct watch *watch, enum course course)
{
    unsigned gauges = 0;
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++)
        gauges |= (unsigned)(series_course(&watch->series[gauge]) == course) << gauge;
    return gauges;
}

/* Lines for the shell, or NULL if no rule holds. */
static char *list_commands(const struct watch *watch, unsigned rising)
{
    char *lines = NULL;
    bool given[REMEDY_COUNT] = {false};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if ((rising & rule->rising) != rule->rising || rising & rule->not_rising ||
            given[rule->remedy])
            continue;
        given[rule->remedy] = true;
        AUTO_FREE char *pid =
            watch->has_ended ? must_strdup("PID") : must_format("%d", watch->process.pid);
        must_append(&lines, "", "  %s%s%s%s  # %s\n", geteuid() == 0 ? "" : "sudo ",
                    commands[rule->remedy].before, pid, commands[rule->remedy].after, rule->reason);
    }
    return lines;
}

static void write_next_step(FILE *out, const struct watch *watch)
{
    unsigned growing = gauges_on_course(watch, COURSE_GROWING);
    unsigned rising = growing | gauges_on_course(watch, COURSE_ROSE);
    const char *when = watch->has_ended ? " when it runs again" : " next";
    AUTO_FREE char *for_growing = list_commands(watch, growing);
    AUTO_FREE char *for_rising = list_commands(watch, rising);
    if (for_growing)
        fprintf(out, "Try%s:\n%s", when, for_growing);
    else if (for_rising)
        fprintf(out, "Nothing grew throughout. Watch for longer, or try%s:\n%s", when, for_rising);
    else if (rising & BIT(FILE))
        fputs("Only more of its mapped files was read in, which is no leak.\n", out);
    else
        fputs("Nothing kept growing. Watch for longer, while the program does what you suspect.\n",
              out);
}

void write_watch_advice(FILE *out, const struct watch *watch)
{
    AUTO_FREE char *name = text_printable(watch->process.name);
    uint64_t readings = watch->series[GAUGE_RSS].count;
    fprintf(out, "%s (%d)%s: %s reading%s in %s\n", name, watch->process.pid,
            watch->has_ended ? " has ended" : "", format_count(readings).text, plural(readings),
            format_duration(watch->elapsed).text);
    if (readings < 2) {
        fputs("A rate needs two. Watch for longer, or with a shorter --interval.\n", out);
        return;
    }
    write_table(out, watch);
    if (watch->series[GAUGE_HEAP].count == 0)
        fputs("Only its owner or root can see its heap, mappings and descriptors.\n", out);
    write_next_step(out, watch);
}
