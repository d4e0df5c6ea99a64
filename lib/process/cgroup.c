#include "process/cgroup.h"

#include "base/io/file.h"
#include "process/proc.h"

#include <fcntl.h>

struct hierarchy {
    const char *folder; /* under the root */
    const char *limits[2], *usage;
    const char *page_cache[2]; /* lines of memory.stat */
};

static const struct hierarchy version_1 = {"/memory",
                                           {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
                                           "memory.usage_in_bytes",
                                           {"\ntotal_active_file ", "\ntotal_inactive_file "}};
static const struct hierarchy version_2 = {
    "", {"memory.max", "memory.high"}, "memory.current", {"\nactive_file ", "\ninactive_file "}};

/* The number after `label` in the group's file, or `otherwise`, as for "max". */
static uint64_t read_number(const char *group, const char *name, const char *label,
                            uint64_t otherwise)
{
    AUTO_FREE char *text = read_kernel_file("%s/%s", group, name);
    const char *found = strstr(text, label);
    struct span rest = span_of(found ? found + strlen(label) : "");
    uint64_t number;
    return span_take_decimal(&rest, &number) ? number : otherwise;
}

static uint64_t room_in(const struct hierarchy *hierarchy, const char *group)
{
    uint64_t limit = UINT64_MAX;
    uint64_t page_cache = 0;
    for (size_t i = 0; i < 2; i++) {
        uint64_t one = read_number(group, hierarchy->limits[i], "", UINT64_MAX);
        limit = MIN(limit, one);
        page_cache += read_number(group, "memory.stat", hierarchy->page_cache[i], 0);
    }
    uint64_t used = read_number(group, hierarchy->usage, "", 0);
    used -= MIN(used, page_cache);
    return limit == UINT64_MAX ? limit : limit - MIN(limit, used);
}

/* In a container the path may be the host's, and the group itself is then mounted as the root. */
static uint64_t room_along(const struct hierarchy *hierarchy, const char *root, struct span path)
{
    uint64_t least = UINT64_MAX;
    while (path.end) {
        AUTO_FREE char *group =
            must_format("%s%s%.*s", root, hierarchy->folder, SPAN_ARGUMENTS(path));
        uint64_t room = room_in(hierarchy, group);
        least = MIN(least, room);
        path.end = memrchr(path.at, '/', span_length(path));
    }
    return least;
}

uint64_t cgroup_memory_room(const char *membership, const char *root)
{
    uint64_t least = UINT64_MAX;
    for (struct span lines = span_of(membership); !span_is_empty(lines);) {
        struct span line = span_take_until(&lines, '\n'); /* "ID:CONTROLLERS:PATH" */
        span_take_until(&line, ':');
        struct span controllers = span_take_until(&line, ':');
        if (!span_is_empty(controllers) && !span_find(controllers, "memory"))
            continue;
        uint64_t room =
            room_along(span_is_empty(controllers) ? &version_2 : &version_1, root, line);
        least = MIN(least, room);
    }
    return least;
}

uint64_t memory_room(void)
{
    AUTO_FREE char *membership = read_kernel_file("/proc/self/cgroup");
    uint64_t in_cgroup = cgroup_memory_room(membership, "/sys/fs/cgroup");
    uint64_t on_machine = proc_available_memory() ?: UINT64_MAX;
    return MIN(in_cgroup, on_machine);
}

void volunteer_for_oom_killer(void)
{
    AUTO_CLOSE int descriptor = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    write_fully(descriptor, "1000", 4);
}
