#include "watch/gauge_reader.h"

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"
#include "process/proc.h"
#include "watch/smaps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

static void add_status_line(void *context, const char *line)
{
    static const struct {
        const char *label;
        enum gauge gauge;
    } labels[] = {
        {"VmRSS", GAUGE_RSS},       {"RssFile", GAUGE_FILE},   {"RssShmem", GAUGE_FILE},
        {"VmSwap", GAUGE_SWAP},     {"VmSize", GAUGE_VIRTUAL}, {"Threads", GAUGE_THREADS},
        {"RssShmem", GAUGE_SHARED},
    };
    uint64_t *values = context;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        values[labels[i].gauge] += proc_find_number(line, labels[i].label);
}

/* The read_ functions return 0 or an errno. */
static int read_status(int task, struct gauge_reading *reading)
{
    uint64_t *values = reading->values;
    int code = proc_read_lines(task, "status", add_status_line, values);
    return code == 0 && values[GAUGE_VIRTUAL] == 0 ? ESRCH : code;
}

static int read_mappings(int task, struct gauge_reading *reading)
{
    struct smaps_tally tally = {0};
    int code = proc_read_lines(task, "smaps", smaps_add_line, &tally);
    smaps_finish(&tally, reading->values);
    return code;
}

/* Reads only the link, and a socket's protocol: to stat a file could wait on its server. */
static int read_descriptor(int task, int number, struct gauge_reading *reading)
{
    AUTO_FREE char *name = must_format("fd/%d", number);
    char link[PATH_MAX + 1];
    ssize_t length = readlinkat(task, name, link, sizeof link - 1);
    /* ENOENT: closed since it was listed. */
    if (length < 0 && errno != ENAMETOOLONG)
        return errno == ENOENT ? 0 : errno;
    link[MAX(length, 0)] = '\0';

    char protocol[32] = "";
    if (starts_with(link, "socket:")) {
        AUTO_FREE char *path = must_format("/proc/self/fd/%d/%s", task, name);
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
        reading->values[GAUGE_SOCKETS]++;
    }
    reading->values[GAUGE_DESCRIPTORS]++;
    census_add(&reading->open, length < 0 ? "file with too long a path" : link, protocol);
    return 0;
}

static int read_descriptors(int task, struct gauge_reading *reading)
{
    AUTO_FREE pid_array descriptors = {0};
    int code = proc_list_numbers(task, "fd", &descriptors);
    for (size_t i = 0; i < descriptors.count && code == 0; i++)
        code = read_descriptor(task, descriptors.items[i], reading);
    return code;
}

void gauge_reading_deinit(struct gauge_reading *reading)
{
    census_deinit(&reading->open);
    *reading = (struct gauge_reading){0};
}

/* The status comes last: if the thread still has its memory then, it had it throughout. */
static int read_task(int task, unsigned sources, struct gauge_reading *reading)
{
    static const struct {
        enum gauge_source source;
        int (*read)(int task, struct gauge_reading *reading);
    } readers[] = {
        {SOURCE_MAPPINGS, read_mappings},
        {SOURCE_DESCRIPTORS, read_descriptors},
        {SOURCE_STATUS, read_status},
    };
    gauge_reading_deinit(reading);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!((sources | SOURCE_STATUS) & readers[i].source))
            continue;
        int code = readers[i].read(task, reading);
        if (code == 0)
            reading->sources |= readers[i].source;
        else if (readers[i].source == SOURCE_STATUS || (code != EACCES && code != EPERM))
            return code;
    }
    return 0;
}

static bool means_gone(int code)
{
    return code == ESRCH || code == ENOENT;
}

/* A process outlives its first thread, whose files are empty from then on. */
static int read_any_task(int process, unsigned sources, struct gauge_reading *reading)
{
    AUTO_FREE pid_array threads = {0};
    int code = proc_list_numbers(process, "task", &threads) ?: ESRCH;
    for (size_t i = 0; i < threads.count && means_gone(code); i++) {
        AUTO_FREE char *name = must_format("task/%d", threads.items[i]);
        AUTO_CLOSE int task = openat(process, name, O_PATH | O_CLOEXEC);
        code = task < 0 ? errno : read_task(task, sources, reading);
    }
    return code;
}

struct error *watched_process_read(const struct watched_process *process, unsigned sources,
                                   struct gauge_reading *reading)
{
    if (process->folder < 0)
        return NULL;
    int code = read_task(process->folder, sources, reading);
    if (means_gone(code))
        code = read_any_task(process->folder, sources, reading);
    if (code != 0)
        gauge_reading_deinit(reading);
    if (code == 0 || means_gone(code))
        return NULL;
    errno = code;
    return error_from_errno("cannot read /proc/%d", process->pid);
}

void watched_process_open(struct watched_process *process, int32_t pid)
{
    AUTO_FREE char *path = must_format("/proc/%d", pid);
    *process = (struct watched_process){.pid = pid, .folder = open(path, O_PATH | O_CLOEXEC)};
    AUTO_FREE char *name = proc_comm(pid);
    snprintf(process->name, sizeof process->name, "%s", name);
}

void watched_process_close(struct watched_process *process)
{
    close_pointee(&process->folder);
    process->folder = -1;
}
