#include "watch/gauge_reader.h"

#include "base/io/file.h"
#include "base/span.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* glibc gives each further thread's arena address space in aligned pieces of this size. */
#define ARENA_SIZE (64 * MIB)

typedef void line_handler(void *context, struct span line);

/* This and the read_ functions return 0 or an errno. */
static int for_each_line(int folder, const char *name, line_handler *handle, void *context)
{
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    FILE *file = must_exist(fdopen(descriptor, "r"));
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;)
        handle(context, (struct span){line, line + length - (line[length - 1] == '\n')});
    int code = ferror(file) ? errno : 0;
    fclose(file);
    return code;
}

static DIR *open_folder(int parent, const char *name)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor < 0 ? NULL : must_exist(fdopendir(descriptor));
}

/* Of a line such as "VmRSS:   1680 kB". */
static bool labelled_number(struct span line, const char *label, uint64_t *number)
{
    if (!span_drop_prefix(&line, label))
        return false;
    line = span_trim(line);
    if (!span_take_decimal(&line, number))
        return false;
    *number *= span_ends_with(line, "kB") ? KIB : 1;
    return true;
}

static void add_status_line(void *context, struct span line)
{
    static const struct {
        const char *label;
        enum gauge gauge;
    } labels[] = {
        {"VmRSS:", GAUGE_RSS},   {"RssFile:", GAUGE_FILE},   {"RssShmem:", GAUGE_FILE},
        {"VmSwap:", GAUGE_SWAP}, {"VmSize:", GAUGE_VIRTUAL}, {"Threads:", GAUGE_THREADS},
    };
    uint64_t *values = context;
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (labelled_number(line, labels[i].label, &number))
            values[labels[i].gauge] += number;
}

static int read_status(int task, uint64_t *values)
{
    int code = for_each_line(task, "status", add_status_line, values);
    return code == 0 && values[GAUGE_VIRTUAL] == 0 ? ESRCH : code;
}

struct mapping_census {
    uint64_t *values;
    enum gauge kind; /* of the mapping being read */
    /* If that mapping may be the used part of an arena: where it ends, and what it holds. */
    uint64_t arena_used_end, arena_bytes;
};

static void count_as_arena(struct mapping_census *census)
{
    census->values[GAUGE_ANONYMOUS] -= census->arena_bytes;
    census->values[GAUGE_HEAP] += census->arena_bytes;
}

/* An arena shows as an aligned mapping whose reserve follows it, inaccessible, up to the next
 * boundary. */
static void begin_mapping(struct mapping_census *census, uint64_t start, uint64_t end,
                          struct span permissions, struct span path)
{
    bool is_unnamed = span_is_empty(path) || span_starts_with(path, "[anon:");
    if (is_unnamed && start == census->arena_used_end && span_equals(permissions, "---p") &&
        start % ARENA_SIZE != 0 && end >= start - start % ARENA_SIZE + ARENA_SIZE)
        count_as_arena(census);
    bool may_be_arena = is_unnamed && start % ARENA_SIZE == 0 && span_equals(permissions, "rw-p");
    census->arena_used_end = may_be_arena ? end : 0;
    census->arena_bytes = 0;

    if (span_equals(path, "[heap]"))
        census->kind = GAUGE_HEAP;
    else
        census->kind = span_equals(path, "[stack]") ? GAUGE_STACK : GAUGE_ANONYMOUS;
    census->values[GAUGE_MAPPINGS]++;
}

static void add_mapping_line(void *context, struct span line)
{
    struct mapping_census *census = context;
    uint64_t bytes;
    uint64_t start;
    uint64_t end;
    if (labelled_number(line, "Anonymous:", &bytes)) {
        census->values[census->kind] += bytes;
        census->arena_bytes = bytes;
    } else if (span_drop_prefix(&line, "VmFlags:")) {
        /* A full arena has no reserve left to be known by, but glibc made it MAP_NORESERVE. */
        end = census->arena_used_end;
        if (end > 0 && end % ARENA_SIZE == 0 && span_find(line, " nr"))
            count_as_arena(census);
    } else if (span_take_hex(&line, &start) && span_drop_prefix(&line, "-") &&
               span_take_hex(&line, &end)) {
        struct span permissions = span_take_word(&line);
        for (int skipped = 0; skipped < 3; skipped++) /* offset, device and inode */
            span_take_word(&line);
        begin_mapping(census, start, end, permissions, span_trim(line));
    }
}

static int read_mappings(int task, uint64_t *values)
{
    return for_each_line(task, "smaps", add_mapping_line,
                         &(struct mapping_census){.values = values, .kind = GAUGE_ANONYMOUS});
}

static int read_descriptors(int task, uint64_t *values)
{
    DIR *folder = open_folder(task, "fd");
    if (!folder)
        return errno;
    int code = 0;
    for (const struct dirent *entry; code == 0 && (entry = readdir(folder));) {
        if (!is_digit(entry->d_name[0]))
            continue;
        char target[sizeof "socket:"] = {0};
        /* ENOENT: closed since it was listed. */
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            code = errno == ENOENT || errno == ENAMETOOLONG ? 0 : errno;
        values[GAUGE_DESCRIPTORS]++;
        values[GAUGE_SOCKETS] += strcmp(target, "socket:") == 0;
    }
    closedir(folder);
    return code;
}

/* The status comes last: if the thread still has its memory then, it had it throughout. */
static int read_task(int task, unsigned sources, struct reading *reading)
{
    static const struct {
        enum gauge_source source;
        int (*read)(int task, uint64_t *values);
    } readers[] = {
        {SOURCE_MAPPINGS, read_mappings},
        {SOURCE_DESCRIPTORS, read_descriptors},
        {SOURCE_STATUS, read_status},
    };
    *reading = (struct reading){0};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!((sources | SOURCE_STATUS) & readers[i].source))
            continue;
        int code = readers[i].read(task, reading->values);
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
static int read_any_task(int process, unsigned sources, struct reading *reading)
{
    DIR *tasks = open_folder(process, "task");
    if (!tasks)
        return errno;
    int code = ESRCH;
    for (const struct dirent *entry; means_gone(code) && (entry = readdir(tasks));) {
        if (!is_digit(entry->d_name[0]))
            continue;
        AUTO_CLOSE int task = openat(dirfd(tasks), entry->d_name, O_PATH | O_CLOEXEC);
        code = task < 0 ? errno : read_task(task, sources, reading);
    }
    closedir(tasks);
    return code;
}

struct error *watched_process_read(const struct watched_process *process, unsigned sources,
                                   struct reading *reading)
{
    int code = read_task(process->folder, sources, reading);
    if (means_gone(code))
        code = read_any_task(process->folder, sources, reading);
    if (code != 0)
        *reading = (struct reading){0};
    if (code == 0 || means_gone(code))
        return NULL;
    errno = code;
    return error_from_errno("cannot read /proc/%d", process->pid);
}

static void add_identity_line(void *context, struct span line)
{
    struct watched_process *process = context;
    uint64_t group;
    if (labelled_number(line, "Tgid:", &group))
        process->pid = (int32_t)group;
    else if (span_drop_prefix(&line, "Name:\t"))
        snprintf(process->name, sizeof process->name, "%.*s", SPAN_ARGUMENTS(line));
}

struct error *watched_process_open(struct watched_process *process, int32_t pid)
{
    AUTO_FREE char *path = must_format("/proc/%d", pid);
    *process = (struct watched_process){.pid = pid, .folder = open(path, O_PATH | O_CLOEXEC)};
    int code = process->folder < 0
                   ? errno
                   : for_each_line(process->folder, "status", add_identity_line, process);
    if (means_gone(code))
        return error_new("there is no process %d", pid);
    errno = code;
    if (code != 0)
        return error_from_errno("cannot read %s", path);
    if (process->pid != pid)
        return error_new("%d is a thread of process %d; watch that", pid, process->pid);
    return NULL;
}

void watched_process_close(struct watched_process *process)
{
    close_pointee(&process->folder);
}
