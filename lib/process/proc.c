#include "process/proc.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int proc_read_lines(int folder, const char *name, proc_line_handler *handle, void *context)
{
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    FILE *file = must_exist(fdopen(descriptor, "r"));
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        *strchrnul(line, '\n') = '\0';
        handle(context, line);
    }
    int code = ferror(file) ? errno : 0;
    fclose(file);
    return code;
}

int proc_list_numbers(int folder, const char *name, pid_array *numbers)
{
    int descriptor = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    DIR *entries = must_exist(fdopendir(descriptor));
    uint64_t number;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (parse_number(entry->d_name, &number))
            ARRAY_PUSH(numbers, (int32_t)number);
    closedir(entries);
    return 0;
}

uint64_t proc_find_signals(const char *text, const char *key)
{
    uint64_t set = 0;
    struct span value = proc_find_value(text, key);
    span_take_hex(&value, &set);
    return set;
}

char *proc_thread_status(int32_t tid)
{
    return read_kernel_file("/proc/%d/status", tid);
}

bool proc_has_exited(int32_t tid)
{
    AUTO_FREE char *status = proc_thread_status(tid);
    struct span state = proc_find_value(status, "State");
    return !*status || span_starts_with(state, "Z") || span_starts_with(state, "X");
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

pid_array proc_threads(int32_t pid)
{
    pid_array threads = {0};
    AUTO_FREE char *path = must_format("/proc/%d/task", pid);
    proc_list_numbers(AT_FDCWD, path, &threads);
    /* Only the leader, which is listed first, lingers after it has exited. */
    if (threads.count > 0 && threads.items[0] == pid && proc_has_exited(pid))
        ARRAY_REMOVE_UNORDERED(&threads, 0);
    ARRAY_SORT(&threads, compare_pids);
    return threads;
}

pid_array proc_children(int32_t pid)
{
    pid_array children = {0};
    AUTO_FREE pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads) {
        AUTO_FREE char *list = read_kernel_file("/proc/%d/task/%d/children", pid, *tid);
        struct span rest = span_of(list);
        for (uint64_t child; span_take_decimal(&rest, &child); rest = span_trim(rest))
            ARRAY_PUSH(&children, (int32_t)child);
    }
    return children;
}

pid_array proc_family(int32_t pid)
{
    AUTO_FREE pid_array children = proc_children(pid);
    pid_array family = proc_threads(pid);
    ARRAY_APPEND(&family, children.items, children.count);
    return family;
}

struct error *proc_check_process(int32_t pid)
{
    int32_t leader = (int32_t)proc_status_number(pid, "Tgid");
    if (leader == pid)
        return NULL;
    if (leader != 0)
        return error_new("%d is a thread; give the id of its process, %d", pid, leader);
    struct error *error = error_new("no such process: %d; find its id with pgrep or ps", pid);
    error->code = ESRCH;
    return error;
}

/* They are listed by age, and the oldest is the least likely to end while we look through it. */
int32_t proc_live_thread(int32_t pid)
{
    if (proc_status_number(pid, "VmSize") > 0)
        return pid;
    AUTO_FREE pid_array threads = {0};
    AUTO_FREE char *path = must_format("/proc/%d/task", pid);
    proc_list_numbers(AT_FDCWD, path, &threads);
    ARRAY_FOR_EACH(tid, &threads)
        if (proc_status_number(*tid, "VmSize") > 0)
            return *tid;
    return pid;
}

bool proc_is_in_first_pid_namespace(void)
{
    const ino_t first = 0xeffffffc; /* fixed by the kernel */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first;
}

bool proc_status_mentions(int32_t pid, const char *key, const char *word)
{
    AUTO_FREE char *status = proc_thread_status(pid);
    return span_find(proc_find_value(status, key), word);
}

uint64_t proc_status_number(int32_t pid, const char *key)
{
    AUTO_FREE char *status = proc_thread_status(pid);
    return proc_find_number(status, key);
}

/* The word after `skipped` others; 0 if it is not there. */
static uint64_t number_after(const char *words, unsigned skipped)
{
    struct span rest = span_of(words ?: "");
    for (; skipped > 0; skipped--)
        span_take_word(&rest);
    struct span word = span_take_word(&rest);
    uint64_t number;
    return span_take_decimal(&word, &number) ? number : 0;
}

static uint64_t resident_pages(int32_t tid)
{
    AUTO_FREE char *statm = read_kernel_file("/proc/%d/statm", tid);
    return number_after(statm, 1);
}

bool proc_is_killed(int32_t pid)
{
    AUTO_FREE char *status = proc_thread_status(pid);
    return proc_find_signals(status, "ShdPnd") & signal_bit(SIGKILL) || !proc_has_memory(pid);
}

bool proc_has_memory(int32_t pid)
{
    return proc_status_number(proc_live_thread(pid), "VmSize") > 0;
}

uint64_t proc_limit(int32_t pid, const char *name)
{
    AUTO_FREE char *limits = read_kernel_file("/proc/%d/limits", pid);
    struct span rest = span_of(strstr(limits, name) ?: "");
    span_drop_prefix(&rest, name);
    rest = span_trim(rest);
    uint64_t limit;
    return span_take_decimal(&rest, &limit) ? limit : UINT64_MAX;
}

uint64_t proc_rss(int32_t pid)
{
    return (resident_pages(pid) ?: resident_pages(proc_live_thread(pid))) * host_page_size();
}

char *proc_comm(int32_t tid)
{
    AUTO_FREE char *line = read_kernel_file("/proc/%d/comm", tid);
    struct span name = span_of(line);
    span_drop_suffix(&name, "\n");
    return span_copy(name);
}

/* As proc(5) numbers them. */
enum stat_field {
    STAT_NAME = 2,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDRENS_USER_TIME = 16,
    STAT_CHILDRENS_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_BIRTH = 22,
    STAT_STACK = 28,
    STAT_EXIT_CODE = 52
};

static uint64_t stat_field(const char *line, enum stat_field wanted)
{
    return number_after(strrchr(line, ')'), wanted - STAT_NAME);
}

static nanoseconds stat_time(const char *line, enum stat_field wanted)
{
    return stat_field(line, wanted) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct proc_stat proc_read_stat(int32_t pid)
{
    AUTO_FREE char *line = read_kernel_file("/proc/%d/stat", pid);
    const char *state = strrchr(line, ')') ?: "";
    return (struct proc_stat){
        (int32_t)stat_field(line, STAT_PARENT), stat_time(line, STAT_BIRTH),
        stat_time(line, STAT_USER_TIME) + stat_time(line, STAT_CHILDRENS_USER_TIME),
        stat_time(line, STAT_SYSTEM_TIME) + stat_time(line, STAT_CHILDRENS_SYSTEM_TIME),
        starts_with(state, ") R") || starts_with(state, ") D")};
}

nanoseconds proc_time_queued(int32_t pid)
{
    enum {
        MOST_THREADS = 32 /* a file for each, every second */
    };
    AUTO_FREE pid_array threads = proc_threads(pid);
    nanoseconds longest = 0;
    for (size_t i = 0; i < threads.count; i += 1 + threads.count / MOST_THREADS) {
        AUTO_FREE char *line = read_kernel_file("/proc/%d/schedstat", threads.items[i]);
        longest = MAX(longest, number_after(line, 1));
    }
    return longest;
}

double proc_time_between_ticks(int32_t pid)
{
    const clockid_t kind_bits = 3; /* with none of them, a CPU clock goes by ticks */
    clockid_t exact;
    if (clock_getcpuclockid(pid, &exact) != 0)
        return 0;
    const nanoseconds ticked = time_by_clock(exact & ~kind_bits);
    const nanoseconds all = time_by_clock(exact);
    return all > 0 ? to_seconds(all) - to_seconds(ticked) : 0;
}

nanoseconds proc_thread_time(int32_t pid, int32_t tid)
{
    AUTO_FREE char *line = read_kernel_file("/proc/%d/task/%d/stat", pid, tid);
    return stat_time(line, STAT_USER_TIME) + stat_time(line, STAT_SYSTEM_TIME);
}

uint64_t proc_stack_base(int32_t pid)
{
    AUTO_FREE char *line = read_kernel_file("/proc/%d/stat", pid);
    return stat_field(line, STAT_STACK);
}

bool proc_is_kernel_worker(int32_t tid)
{
    enum {
        FLAG_IO_WORKER = 0x10 /* before there were such threads, it marked a virtual CPU */
    };
    AUTO_FREE char *line = read_kernel_file("/proc/%d/task/%d/stat", tid, tid);
    return strstr(line, " (iou-") && stat_field(line, STAT_FLAGS) & FLAG_IO_WORKER;
}

bool proc_is_exiting(int32_t pid, uint32_t *status)
{
    enum {
        FLAG_EXITING = 4
    };
    AUTO_FREE char *line = read_kernel_file("/proc/%d/stat", pid);
    uint64_t code = stat_field(line, STAT_EXIT_CODE);
    bool is_exiting = stat_field(line, STAT_FLAGS) & FLAG_EXITING;
    /* The first thread may end alone, and then has the status 0. */
    if (is_exiting && (code != 0 || stat_field(line, STAT_THREADS) <= 1))
        *status = (uint32_t)code;
    return is_exiting;
}

int proc_open(int32_t tid, const char *name)
{
    AUTO_FREE char *path = must_format("/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Taking a socket moves it to the taker's network class. */
static bool is_in_our_network_class(int32_t pid)
{
    AUTO_FREE char *theirs = read_kernel_file("/proc/%d/cgroup", pid);
    AUTO_FREE char *ours = read_kernel_file("/proc/self/cgroup");
    for (struct span lines = span_of(theirs); !span_is_empty(lines);) {
        AUTO_FREE char *line = must_format("%.*s\n", (int)strcspn(lines.at, "\n"), lines.at);
        if (span_find(span_take_until(&lines, '\n'), ":net_") && !strstr(ours, line))
            return false;
    }
    return true;
}

int proc_take_descriptor(int32_t pid, int descriptor)
{
    AUTO_CLOSE int process =
        is_in_our_network_class(pid) ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    return (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
}

/* "start-end permissions offset device inode path" */
bool proc_parse_mapping(const char *text, struct proc_mapping *mapping)
{
    struct span line = span_of(text);
    if (!span_take_hex(&line, &mapping->start) || !span_drop_prefix(&line, "-") ||
        !span_take_hex(&line, &mapping->end))
        return false;
    mapping->permissions = span_take_word(&line);
    mapping->is_executable = span_find(mapping->permissions, "x");
    struct span offset = span_take_word(&line);
    span_take_word(&line);
    struct span inode = span_take_word(&line);
    mapping->path = span_trim(line).at;
    return span_take_hex(&offset, &mapping->file_offset) &&
           span_take_decimal(&inode, &mapping->inode);
}

struct error *proc_read_maps(int32_t tid, struct proc_maps *maps)
{
    *maps = (struct proc_maps){0};
    AUTO_FREE char *path = must_format("/proc/%d/maps", tid);
    TRY(read_file(path, MAX_PROC_FILE, &maps->text, NULL));
    char *rest = maps->text;
    struct proc_mapping mapping;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (proc_parse_mapping(line, &mapping))
            ARRAY_PUSH(&maps->mappings, mapping);
    return NULL;
}

void proc_maps_deinit(struct proc_maps *maps)
{
    ARRAY_FREE(&maps->mappings);
    free(maps->text);
}

const struct proc_mapping *proc_mapping_at(const struct proc_maps *maps, uint64_t address)
{
    ARRAY_FOR_EACH(mapping, &maps->mappings)
        if (mapping->start <= address && address < mapping->end)
            return mapping;
    return NULL;
}

static int open_if_inode(const char *path, uint64_t inode)
{
    int descriptor = open_regular_file(path);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_ino == inode)
        return descriptor;
    close_pointee(&descriptor);
    return -1;
}

/* On overlayfs stat may give another inode than the mapping has, so the name serves too. */
static int open_map_file(int32_t tid, const struct proc_mapping *mapping)
{
    AUTO_FREE char *path =
        must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    char name[PATH_MAX];
    ssize_t length = readlink(path, name, sizeof name);
    if (length > 0 && span_equals((struct span){name, name + length}, mapping->path))
        return open_regular_file(path);
    return open_if_inode(path, mapping->inode);
}

int proc_open_mapped(int32_t tid, const struct proc_mapping *mapping)
{
    if (mapping->path[0] != '/' || mapping->inode == 0)
        return -1;
    int descriptor = open_map_file(tid, mapping);
    AUTO_FREE char *within_root = must_format("/proc/%d/root%s", tid, mapping->path);
    if (descriptor < 0)
        descriptor = open_if_inode(within_root, mapping->inode);
    return descriptor >= 0 ? descriptor : open_if_inode(mapping->path, mapping->inode);
}
