#include "process/readings.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/kernel_file.h"
#include "base/io/parallel.h"
#include "base/io/room.h"

#include <poll.h>
#include <sys/eventfd.h>

#define FIRST_PERIOD (100 * MILLISECOND)
#define READING_SHARE 20
#define MOST_READINGS 1024

static _Atomic unsigned own_forks; /* odd while there is one */

void note_own_fork(void)
{
    own_forks++;
}

uint64_t reading_total(const struct reading *reading)
{
    return reading->bytes[MEMORY_ANONYMOUS] + reading->bytes[MEMORY_SHARED] +
           reading->bytes[MEMORY_FILES];
}

static struct allowance read_rlimit(int32_t pid, const char *name, uint64_t used)
{
    const uint64_t limit = proc_limit(pid, name);
    return (struct allowance){limit, limit - MIN(limit, used)};
}

static struct allowance read_address_allowance(int32_t pid)
{
    AUTO_FREE char *status = proc_thread_status(proc_live_thread(pid));
    return tighter_allowance(
        read_rlimit(pid, "Max address space", proc_find_number(status, "VmSize")),
        read_rlimit(pid, "Max data size", proc_find_number(status, "VmData")));
}

/* A job on a crowded machine waits for a CPU or the disk, and that is work too. */
static nanoseconds measure_work(struct meter *meter, const pid_array *pids, nanoseconds now)
{
    nanoseconds cpu_time = 0;
    bool is_busy = false;
    ARRAY_FOR_EACH(pid, pids) {
        const struct proc_stat stat = proc_read_stat(*pid);
        cpu_time += stat.user_time + stat.system_time;
        is_busy |= stat.is_busy;
    }
    if (is_busy && meter->readings.list.count > 0)
        meter->busy_time += now - ARRAY_LAST(&meter->readings.list)->time;
    return MAX(cpu_time, meter->busy_time);
}

static struct reading read_processes(struct meter *meter, const pid_array *pids)
{
    struct reading reading = {.time = clock_now(), .addresses = UNLIMITED};
    reading.work = measure_work(meter, pids, reading.time);
    struct charge sum = {0};
    ARRAY_FOR_EACH(pid, pids) {
        struct charge own = read_charge(*pid, pids->count > 1);
        reading.processes += charge_total(&own) > 0;
        if (meter->own_memory)
            charge_leave_out(&own, meter->own_memory(*pid));
        charge_add(&sum, &own);
        reading.forked += own.whole[MEMORY_ANONYMOUS];
        reading.addresses = tighter_allowance(reading.addresses, read_address_allowance(*pid));
    }
    for (enum memory_class sort = 0; sort < MEMORY_CLASSES; sort++)
        reading.bytes[sort] = charge_in(&sum, sort);
    reading.forked -= MIN(reading.forked, reading.bytes[MEMORY_ANONYMOUS]);
    return reading;
}

static void find_limit(struct meter *meter, int32_t pid, uint64_t used)
{
    AUTO_FREE char *text = read_kernel_file("/proc/meminfo");
    const struct allowance machine = {
        proc_find_number(text, "MemTotal") + proc_find_number(text, "SwapTotal"),
        proc_find_number(text, "MemAvailable") + proc_find_number(text, "SwapFree")};
    const struct allowance group = cgroup_allowance_of(pid);
    const uint64_t given = meter->given_limit;
    struct readings *readings = &meter->readings;
    readings->memory = given ? (struct allowance){given, given - MIN(given, used)}
                             : tighter_allowance(machine, group);
    readings->limit_kind = given                       ? LIMIT_GIVEN
                           : group.room < machine.room ? LIMIT_CGROUP
                                                       : LIMIT_MACHINE;
}

/* Of each four it keeps the lowest and the highest, so that a saw-tooth stays one. */
static void thin_out(struct meter *meter)
{
    struct reading *all = meter->readings.list.items;
    size_t kept = 1;
    for (size_t first = 1; first < meter->readings.list.count; first += 4) {
        size_t low = first;
        size_t high = first + 3;
        for (size_t i = first; i < first + 4; i++) {
            low = reading_total(&all[i]) < reading_total(&all[low]) ? i : low;
            high = reading_total(&all[i]) > reading_total(&all[high]) ? i : high;
        }
        all[kept++] = all[MIN(low, high)];
        all[kept++] = all[MAX(low, high)];
    }
    meter->readings.list.count = kept;
    meter->period *= 2;
}

/* Returns how long to wait before the next. */
static nanoseconds take_reading(struct meter *meter)
{
    const nanoseconds before = time_by_clock(CLOCK_THREAD_CPUTIME_ID);
    const unsigned forks = own_forks;
    AUTO_FREE pid_array pids = service_list(meter->service);
    const struct reading reading = read_processes(meter, &pids);
    if (forks % 2 != 0 || forks != own_forks)
        return meter->period;
    pthread_mutex_lock(&meter->lock);
    if (reading.processes > 0 && meter->readings.list.count == 0)
        find_limit(meter, pids.items[0], reading_total(&reading));
    if (meter->readings.list.count > MOST_READINGS)
        thin_out(meter);
    if (reading.processes > 0)
        ARRAY_PUSH(&meter->readings.list, reading);
    pthread_mutex_unlock(&meter->lock);
    const nanoseconds taken = time_by_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    return MAX(meter->period, READING_SHARE * taken);
}

static void *keep_reading(void *context)
{
    struct meter *meter = context;
    struct pollfd stop = {meter->stop, POLLIN, 0};
    for (nanoseconds wait = meter->period; poll(&stop, 1, (int)(wait / MILLISECOND)) <= 0;)
        wait = take_reading(meter);
    return NULL;
}

void meter_start(struct meter *meter)
{
    meter->period = FIRST_PERIOD;
    take_reading(meter);
    meter->stop = eventfd(0, EFD_CLOEXEC);
    meter->is_running =
        meter->stop >= 0 && start_thread_without_signals(&meter->thread, keep_reading, meter);
}

struct readings meter_copy(struct meter *meter, nanoseconds until)
{
    pthread_mutex_lock(&meter->lock);
    const struct readings *all = &meter->readings;
    struct readings copy = {.limit_kind = all->limit_kind, all->memory};
    ARRAY_APPEND(&copy.list, all->list.items,
                 MIN(all->list.count, ARRAY_COUNT_UP_TO(&all->list, time, until) + 1));
    pthread_mutex_unlock(&meter->lock);
    return copy;
}

void meter_deinit(struct meter *meter)
{
    if (meter->is_running) {
        eventfd_write(meter->stop, 1);
        pthread_join(meter->thread, NULL);
    }
    if (meter->period > 0)
        close_pointee(&meter->stop);
    ARRAY_FREE(&meter->readings.list);
}
