#include "watch/watch.h"

#include "base/io/file.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Reading smaps walks the target's page tables under a lock that its own mmap calls need. Gauges
 * that only the closing advice uses get at most one part in this many of the time. */
enum {
    COSTLY_READING_SHARE = 100
};

static void write_legend(FILE *out, const struct gauge_list *columns)
{
    fputc('#', out);
    for (size_t i = 0; i < columns->count; i++)
        fprintf(out, " %s", gauge_facts[columns->items[i]].name);
    fputc('\n', out);
}

static struct error *write_row(const struct watch *watch, const struct gauge_reading *reading)
{
    FILE *out = watch->options.out;
    const struct gauge_list *columns = &watch->options.columns;
    for (size_t i = 0; i < columns->count; i++) {
        enum gauge gauge = columns->items[i];
        if (gauge == GAUGE_TIME)
            fprintf(out, "%.3f", to_seconds(watch->elapsed));
        else if (reading->sources & gauge_facts[gauge].source)
            fprintf(out, "%" PRIu64, reading->values[gauge]);
        else
            fputs("nan", out);
        fputc(i + 1 < columns->count ? ' ' : '\n', out);
    }
    return fflush(out) == 0 ? NULL : error_from_errno("cannot write %s", watch->options.out_name);
}

static struct error *check_first_reading(const struct watch *watch,
                                         const struct gauge_reading *reading)
{
    const struct watch_options *options = &watch->options;
    if (watch->members.list.count == 0)
        return error_new("all the processes have ended");
    if (reading->sources == 0)
        return error_new("process %d has no memory to watch: it has ended, or is a kernel thread",
                         first_watched(watch)->pid);
    for (size_t i = 0; i < options->columns.count; i++) {
        const struct gauge_facts *facts = &gauge_facts[options->columns.items[i]];
        if (!(reading->sources & facts->source))
            return error_new("no permission to read `%s` of process %d%s; run as its owner or as "
                             "root, or watch only rss, file, shared, swap, virtual and threads",
                             facts->name, first_watched(watch)->pid,
                             watch->members.seen > 1 ? " or another" : "");
    }
    return NULL;
}

/* Takes over the reading's census. */
static void keep_reading(struct watch *watch, struct gauge_reading *reading)
{
    const uint64_t *values = reading->values;
    if (reading->sources & SOURCE_DESCRIPTORS) {
        bool is_fewest = watch->series[GAUGE_DESCRIPTORS].count == 0 ||
                         reading->open.total < watch->fewest_open.total;
        census_deinit(&watch->last_open);
        if (is_fewest)
            census_deinit(&watch->fewest_open);
        *(is_fewest ? &watch->fewest_open : &watch->last_open) = reading->open;
        reading->open = (struct census){0};
    }
    for (enum gauge gauge = GAUGE_RSS; gauge < GAUGE_COUNT; gauge++)
        if (reading->sources & gauge_facts[gauge].source)
            series_add(&watch->series[gauge], watch->elapsed, values[gauge]);
    series_add(&watch->private_memory, watch->elapsed, private_bytes(reading));
}

static struct error *take_reading(struct watch *watch, nanoseconds time, bool is_last)
{
    bool is_full = is_last || time >= watch->next_full_reading;
    nanoseconds used_before = time_by_clock(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(gauge_reading_deinit) struct gauge_reading reading = {0};
    TRY(members_read(&watch->members, is_full ? SOURCE_ALL : watch->options.columns.sources,
                     &reading));
    if (is_full)
        watch->next_full_reading =
            time + COSTLY_READING_SHARE * (time_by_clock(CLOCK_THREAD_CPUTIME_ID) - used_before);

    if (watch->series[GAUGE_RSS].count == 0) {
        TRY(check_first_reading(watch, &reading));
        write_legend(watch->options.out, &watch->options.columns);
    }
    watch->has_ended = reading.sources == 0;
    if (watch->has_ended)
        return NULL;
    watch->elapsed = time;
    keep_reading(watch, &reading);
    return write_row(watch, &reading);
}

/* Returns early when the process ends, and false if told to stop. */
static bool wait_until(nanoseconds deadline, int stop, int process_end)
{
    struct pollfd events[] = {{stop, POLLIN, 0}, {process_end, POLLIN, 0}};
    nanoseconds now = time_now();
    nanoseconds left = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
    ppoll(events, COUNT_OF(events), &timeout, NULL);
    return events[0].revents == 0;
}

struct error *watch_run(struct watch *watch, const struct watch_options *options)
{
    const struct service *service = options->service;
    *watch = (struct watch){.options = *options, .members.service = service};
    /* Before Linux 5.3, or of several processes, the end is noticed at the next reading. */
    bool is_one = service->pids.count == 1 && !service_may_grow(service);
    AUTO_CLOSE int process_end =
        is_one ? (int)syscall(SYS_pidfd_open, service->pids.items[0], 0) : -1;

    nanoseconds started = time_now();
    nanoseconds end = options->duration ?: UINT64_MAX;
    for (nanoseconds time = 0;; time = time_now() - started) {
        TRY(take_reading(watch, time, time >= end));
        if (watch->has_ended || time >= end)
            return NULL;
        /* Readings keep to a grid: a late one is skipped, and does not delay the rest. */
        nanoseconds next = ((time_now() - started) / options->interval + 1) * options->interval;
        /* A last reading makes every gauge end at the same time, the costly ones too. */
        if (!wait_until(started + MIN(next, end), options->stop, process_end))
            end = 0;
    }
}

void watch_deinit(struct watch *watch)
{
    members_deinit(&watch->members);
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        series_deinit(&watch->series[gauge]);
    series_deinit(&watch->private_memory);
    census_deinit(&watch->fewest_open);
    census_deinit(&watch->last_open);
}
