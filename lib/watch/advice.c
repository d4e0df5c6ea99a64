#include "watch/advice.h"

#include <unistd.h>

enum remedy {
    REMEDY_HEAP,
    REMEDY_MAPPINGS,
    REMEDY_DESCRIPTORS,
    REMEDY_BACKTRACE,
    REMEDY_COUNT,
};

/* The options that name the target go between the two. */
static const struct {
    const char *before, *after;
} commands[REMEDY_COUNT] = {
    [REMEDY_HEAP] = {"perf-leak hunt ", ""},
    [REMEDY_MAPPINGS] = {"perf-leak hunt ", " --probes mmap"},
    [REMEDY_DESCRIPTORS] = {"perf-leak hunt ", " --probes fd"},
    [REMEDY_BACKTRACE] = {"gdb -batch -ex 'backtrace 40' ", ""},
};

#define BIT(gauge) (1U << GAUGE_##gauge)
#define PRIVATE BIT(COUNT) /* not a gauge: the part of `rss` that is not `file` */

/* In the order of the advice; each command is given once, for the first reason that holds. */
static const struct rule {
    unsigned rising, not_rising;
    enum remedy remedy;
    const char *reason;
} rules[] = {
    {BIT(THREADS), 0, REMEDY_MAPPINGS, "who starts the threads, by their stacks"},
    {BIT(DESCRIPTORS), 0, REMEDY_DESCRIPTORS, "who opens the descriptors"},
    {BIT(SOCKETS), 0, REMEDY_DESCRIPTORS, "who opens the sockets"},
    {BIT(HEAP), 0, REMEDY_HEAP, "who allocates the heap"},
    {BIT(SHARED) | BIT(VIRTUAL), 0, REMEDY_MAPPINGS, "who maps the shared memory"},
    {BIT(MAPPINGS), 0, REMEDY_MAPPINGS, "who makes the mappings"},
    {BIT(ANONYMOUS), BIT(THREADS), REMEDY_HEAP, "large blocks, or an allocator other than glibc's"},
    {BIT(ANONYMOUS), BIT(HEAP), REMEDY_MAPPINGS, "memory that the program maps itself"},
    {BIT(VIRTUAL), BIT(HEAP) | BIT(STACK) | BIT(ANONYMOUS), REMEDY_MAPPINGS,
     "who reserves the address space"},
    {BIT(STACK), 0, REMEDY_BACKTRACE, "what recurses ever deeper"},
    {BIT(SWAP) | BIT(VIRTUAL), BIT(THREADS), REMEDY_HEAP, "who allocates what is swapped out"},
    /* All that shows of another user's process. */
    {BIT(RSS), BIT(FILE) | BIT(SHARED) | BIT(STACK) | BIT(THREADS), REMEDY_HEAP,
     "who allocates the memory"},
    {BIT(RSS) | PRIVATE, BIT(STACK) | BIT(THREADS), REMEDY_HEAP, "who allocates the memory"},
};

/* For what rises and has no command. */
static const struct remark {
    unsigned rising, not_rising;
    const char *text;
} remarks[] = {
    {BIT(SHARED), BIT(VIRTUAL) | BIT(MAPPINGS),
     "More of the shared memory that it has mapped came into use; `virtual` is the limit of that."},
    {BIT(FILE), BIT(SHARED) | BIT(VIRTUAL) | BIT(MAPPINGS),
     "More of its mapped files was read in, which is no leak."},
    {BIT(SWAP), BIT(VIRTUAL), "More of its memory was swapped out, so `rss` may hide growth."},
};

static bool holds(unsigned gauges, unsigned rising, unsigned not_rising)
{
    return (gauges & rising) == rising && !(gauges & not_rising);
}

static unsigned gauges_on_course(const struct watch *watch, const struct trend *trends,
                                 enum course course)
{
    unsigned gauges = series_trend(&watch->private_memory).course == course ? PRIVATE : 0;
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++)
        gauges |= (unsigned)(trends[gauge].course == course) << gauge;
    return gauges;
}

static char *name_target(const struct watch *watch, enum remedy remedy)
{
    if (remedy != REMEDY_BACKTRACE)
        return watch->has_ended ? must_strdup("--pid PID")
                                : service_options(watch->options.service);
    return watch->has_ended || watch->members.seen > 1
               ? must_strdup("-p PID")
               : must_format("-p %d", first_watched(watch)->pid);
}

/* Lines for the shell, or NULL if no rule holds. */
static char *list_commands(const struct watch *watch, unsigned rising)
{
    char *lines = NULL;
    bool given[REMEDY_COUNT] = {false};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (!holds(rising, rule->rising, rule->not_rising) || given[rule->remedy])
            continue;
        given[rule->remedy] = true;
        AUTO_FREE char *target = name_target(watch, rule->remedy);
        must_append(&lines, "", "  %s%s%s%s  # %s\n", geteuid() == 0 ? "" : "sudo ",
                    commands[rule->remedy].before, target, commands[rule->remedy].after,
                    rule->reason);
    }
    return lines;
}

void write_watch_advice(FILE *out, const struct watch *watch,
                        const struct trend trends[GAUGE_COUNT])
{
    unsigned growing = gauges_on_course(watch, trends, COURSE_GROWING);
    unsigned rising = growing | gauges_on_course(watch, trends, COURSE_ROSE);
    bool any_grows = growing & ~PRIVATE;
    AUTO_FREE char *for_growing = list_commands(watch, growing);
    AUTO_FREE char *for_rising = list_commands(watch, rising);
    for (const struct remark *remark = remarks; remark < remarks + COUNT_OF(remarks); remark++)
        if (holds(any_grows ? growing : rising, remark->rising, remark->not_rising))
            fprintf(out, "%s\n", remark->text);

    const char *when = watch->has_ended ? " when it runs again" : " next";
    if (for_growing)
        fprintf(out, "Try%s:\n%s", when, for_growing);
    else if (for_rising)
        fprintf(out, "%s grew throughout. Watch for longer, or try%s:\n%s",
                any_grows ? "Nothing else" : "Nothing", when, for_rising);
    else
        fprintf(out,
                "%s kept growing. Watch for longer, while the program does what you suspect.\n",
                any_grows ? "Nothing else" : "Nothing");
}
