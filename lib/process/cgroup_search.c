#include "process/cgroup_search.h"

#include "base/text.h"

#include <fts.h>
#include <unistd.h>

#define SHORT_CONTAINER_ID 12
#define HEX_DIGITS "0123456789abcdef"

/* Version 2, alone or beside version 1; then those of version 1 that service managers use. */
static const char *const hierarchies[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified",
                                          "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/memory"};

typedef ARRAY(char *) path_array;

static void paths_deinit(path_array *paths)
{
    ARRAY_FREE_EACH(path, paths, free(*path));
}

static bool has_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = must_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static bool is_group(const char *folder)
{
    return has_file(folder, "cgroup.procs");
}

/* Each group comes before those below it. */
static path_array list_groups(const char *top)
{
    path_array groups = {0};
    FTS *walk = must_exist(fts_open((char *[]){(char *)top, NULL},
                                    FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL));
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            ARRAY_PUSH(&groups, must_strdup(entry->fts_path));
    fts_close(walk);
    return groups;
}

/* Runtimes put the id last in the name of a container's group, or of its scope or slice. It is also
 * in the names of units that serve the container: its mounts, its health check, and its monitor. */
static bool is_container(struct span own, const char *id)
{
    const char *start = span_find(own, id);
    if (!start || span_find(own, "conmon"))
        return false;
    struct span rest = {start + strspn(start, HEX_DIGITS), own.end};
    return span_is_empty(rest) || span_equals(rest, ".scope") || span_equals(rest, ".slice");
}

static bool goes_by(const char *folder, const char *name)
{
    struct span own = span_of(path_basename(folder));
    size_t digits = strspn(name, HEX_DIGITS);
    if (digits >= SHORT_CONTAINER_ID && name[digits] == '\0')
        return is_container(own, name);
    return span_drop_prefix(&own, name) &&
           (span_is_empty(own) || span_equals(own, ".service") || span_equals(own, ".scope"));
}

static bool is_below(const char *folder, const char *top)
{
    return starts_with(folder, top) && folder[strlen(top)] == '/';
}

/* Leaves `folder` NULL if this hierarchy has none. */
static struct error *find_in(const char *hierarchy, const char *name, char **folder)
{
    AUTO_FREE char *path = must_format("%s/%s", hierarchy, name + strspn(name, "/"));
    if (strchr(name, '/')) {
        *folder = is_group(path) ? must_strdup(path) : NULL;
        return NULL;
    }
    CLEANUP(paths_deinit) path_array groups = list_groups(hierarchy);
    const char *found = NULL;
    ARRAY_FOR_EACH(group, &groups) {
        if (!goes_by(*group, name) || (found && is_below(*group, found)))
            continue;
        if (found)
            return error_new("`%s` may be %s or %s; give --cgroup the path", name, found, *group);
        found = *group;
    }
    *folder = found ? must_strdup(found) : NULL;
    return NULL;
}

struct error *cgroup_find(const char *name, char **folder)
{
    *folder = strchr(name, '/') && is_group(name) ? must_strdup(name) : NULL;
    for (size_t i = 0; i < COUNT_OF(hierarchies) && !*folder; i++)
        if (is_group(hierarchies[i]))
            TRY(find_in(hierarchies[i], name, folder));
    return *folder ? NULL
                   : error_new("there is no control group, running unit or container `%s`; "
                               "/proc/PID/cgroup shows the group of a process",
                               name);
}

bool cgroup_is_root(const char *folder)
{
    return has_file(folder, "cgroup.controllers") ? !has_file(folder, "cgroup.events")
                                                  : has_file(folder, "release_agent");
}

pid_array cgroup_processes(const char *folder)
{
    pid_array pids = {0};
    CLEANUP(paths_deinit) path_array groups = list_groups(folder);
    ARRAY_FOR_EACH(group, &groups) {
        AUTO_FREE char *list = read_kernel_file("%s/cgroup.procs", *group);
        for (struct span lines = span_of(list); !span_is_empty(lines);) {
            struct span line = span_take_until(&lines, '\n');
            uint64_t pid;
            if (span_take_decimal(&line, &pid) && pid > 0) /* 0 is in another pid namespace */
                ARRAY_PUSH(&pids, (int32_t)pid);
        }
    }
    return pids;
}
