#include "process/proc.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/span.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PROC_FILE (256 * MIB)

/* NULL if it cannot be read. */
static char *read_proc_file(int32_t pid, const char *name)
{
    AUTO_FREE char *path = must_format("/proc/%d/%s", pid, name);
    char *text = NULL;
    error_free(read_file(path, MAX_PROC_FILE, &text, NULL));
    return text;
}

bool proc_has_exited(int32_t tid)
{
    AUTO_FREE char *status = read_proc_file(tid, "status");
    return !status || strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX");
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

pid_array proc_threads(int32_t pid)
{
    pid_array threads = {0};
    AUTO_FREE char *path = must_format("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return threads;
    uint64_t tid;
    /* Only the leader lingers in the list after it has exited. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (parse_number(entry->d_name, &tid) && ((int32_t)tid != pid || !proc_has_exited(pid)))
            ARRAY_PUSH(&threads, (int32_t)tid);
    closedir(folder);
    ARRAY_SORT(&threads, compare_pids);
    return threads;
}

pid_array proc_family(int32_t pid)
{
    pid_array family = proc_threads(pid);
    for (size_t i = family.count; i-- > 0;) {
        AUTO_FREE char *name = must_format("task/%d/children", family.items[i]);
        AUTO_FREE char *list = read_proc_file(pid, name);
        struct span rest = span_of(list ?: "");
        for (uint64_t child; span_take_decimal(&rest, &child); rest = span_trim(rest))
            ARRAY_PUSH(&family, (int32_t)child);
    }
    return family;
}

int32_t proc_live_thread(int32_t pid)
{
    if (!proc_has_exited(pid))
        return pid;
    pid_array threads = proc_threads(pid);
    int32_t tid = threads.count > 0 ? threads.items[0] : pid;
    ARRAY_FREE(&threads);
    return tid;
}

bool proc_is_in_first_pid_namespace(void)
{
    const ino_t first = 0xeffffffc; /* fixed by the kernel */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first;
}

static bool find_value(const char *text, const char *key, struct span *value)
{
    AUTO_FREE char *label = must_format("\n%s:", key);
    const char *found = text ? strstr(text, label) : NULL;
    struct span rest = span_of(found ? found + strlen(label) : "");
    *value = span_trim(span_take_until(&rest, '\n'));
    return found != NULL;
}

static bool find_number(const char *text, const char *key, uint64_t *number)
{
    struct span value;
    return find_value(text, key, &value) && span_take_decimal(&value, number);
}

char *proc_status_text(int32_t pid, const char *key)
{
    AUTO_FREE char *status = read_proc_file(pid, "status");
    struct span value;
    return find_value(status, key, &value) ? must_copy_text(value.at, span_length(value)) : NULL;
}

bool proc_status_number(int32_t pid, const char *key, uint64_t *number)
{
    AUTO_FREE char *status = read_proc_file(pid, "status");
    return find_number(status, key, number);
}

uint64_t proc_available_memory(void)
{
    AUTO_FREE char *text = NULL;
    error_free(read_file("/proc/meminfo", MAX_PROC_FILE, &text, NULL));
    uint64_t kibibytes;
    return find_number(text, "MemAvailable", &kibibytes) ? kibibytes * KIB : 0;
}

static uint64_t resident_pages(int32_t tid)
{
    AUTO_FREE char *statm = read_proc_file(tid, "statm");
    struct span rest = span_of(statm ?: "");
    span_take_word(&rest);
    struct span resident = span_take_word(&rest);
    uint64_t pages;
    return span_take_decimal(&resident, &pages) ? pages : 0;
}

uint64_t proc_rss(int32_t pid)
{
    return (resident_pages(pid) ?: resident_pages(proc_live_thread(pid))) * ARCH_PAGE_SIZE;
}

char *proc_comm(int32_t tid)
{
    AUTO_FREE char *line = read_proc_file(tid, "comm");
    struct span name = span_of(line ?: "");
    span_drop_suffix(&name, "\n");
    return must_copy_text(name.at, span_length(name));
}

/* As proc(5) numbers them. */
enum stat_field {
    STAT_NAME = 2,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_STACK = 28,
    STAT_EXIT_CODE = 52
};

/* 0 if it is not there. */
static uint64_t stat_field(const char *line, enum stat_field wanted)
{
    struct span rest = span_of(strrchr(line ?: "", ')') ?: "");
    for (enum stat_field field = STAT_NAME; field < wanted; field++)
        span_take_word(&rest);
    struct span word = span_take_word(&rest);
    uint64_t number;
    return span_take_decimal(&word, &number) ? number : 0;
}

uint64_t proc_stack_base(int32_t pid)
{
    AUTO_FREE char *line = read_proc_file(pid, "stat");
    return stat_field(line, STAT_STACK);
}

bool proc_is_exiting(int32_t pid, uint32_t *status)
{
    enum {
        FLAG_EXITING = 4
    };
    AUTO_FREE char *line = read_proc_file(pid, "stat");
    uint64_t code = stat_field(line, STAT_EXIT_CODE);
    bool is_exiting = stat_field(line, STAT_FLAGS) & FLAG_EXITING;
    /* The first thread may end alone, and then has the status 0. */
    if (is_exiting && (code != 0 || stat_field(line, STAT_THREADS) <= 1))
        *status = (uint32_t)code;
    return is_exiting;
}

int proc_open_memory(int32_t tid)
{
    AUTO_FREE char *path = must_format("/proc/%d/mem", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* "start-end permissions offset device inode path" */
static bool parse_mapping(const char *text, struct proc_mapping *mapping)
{
    struct span line = span_of(text);
    if (!span_take_hex(&line, &mapping->start) || !span_drop_prefix(&line, "-") ||
        !span_take_hex(&line, &mapping->end))
        return false;
    mapping->is_executable = span_find(span_take_word(&line), "x") != NULL;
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
        if (parse_mapping(line, &mapping))
            ARRAY_PUSH(&maps->mappings, mapping);
    return NULL;
}

void proc_maps_deinit(struct proc_maps *maps)
{
    ARRAY_FREE(&maps->mappings);
    free(maps->text);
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
