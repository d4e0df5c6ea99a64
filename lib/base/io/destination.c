#include "base/io/destination.h"

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* the kernel's limit */
};

static char *folder_of(const char *path)
{
    AUTO_FREE char *copy = must_strdup(path);
    return must_strdup(dirname(copy));
}

static bool is_in_proc(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Not realpath: it fails on a link to a file that is yet to be made, and takes the text of a link
 * in /proc for a name. */
static char *follow_links(const char *path)
{
    char *current = must_strdup(path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX] = "";
        AUTO_FREE char *folder = folder_of(current);
        if (is_in_proc(folder) || readlink(current, target, sizeof target - 1) < 0)
            break;
        free(current);
        current = target[0] == '/' ? must_strdup(target) : must_format("%s/%s", folder, target);
    }
    return current;
}

/* Which of our own descriptors the path stands for, or -1. */
static int own_descriptor(const char *path)
{
    if (!path || strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    AUTO_FREE char *end = follow_links(path);
    AUTO_FREE char *folder = folder_of(end);
    AUTO_CLOSE int ours = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    uint64_t number;
    return same_file(ours, folder) && parse_number(path_basename(end), &number) &&
                   number <= INT_MAX && number != (uint64_t)ours
               ? (int)number
               : -1;
}

bool destination_is_standard_output(const char *path)
{
    return own_descriptor(path) == STDOUT_FILENO;
}

struct error *destination_check(const char *path)
{
    int descriptor = own_descriptor(path);
    if (descriptor >= 0)
        return fcntl(descriptor, F_GETFD) < 0 ? error_from_errno("cannot write %s", path) : NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return error_from_errno("cannot write %s", path);
    if (exists && S_ISDIR(status.st_mode))
        return error_new("cannot write %s: it is a directory", path);
    AUTO_FREE char *end = follow_links(path);
    AUTO_FREE char *folder = folder_of(end);
    return access(exists ? path : folder, W_OK) == 0 ? NULL
                                                     : error_from_errno("cannot write %s", path);
}

char *destination_own_name(const char *path)
{
    struct stat status;
    if (own_descriptor(path) >= 0 ||
        (stat(path, &status) == 0 ? !S_ISREG(status.st_mode) : errno != ENOENT))
        return NULL;
    AUTO_FREE char *end = follow_links(path);
    AUTO_FREE char *folder = folder_of(end);
    return is_in_proc(folder) ? NULL : must_strdup(end);
}

int destination_open_through(const char *path, bool waits_for_reader)
{
    /* A copy shares its position with whoever else writes there; opening it anew would not. */
    int descriptor = own_descriptor(path);
    if (descriptor >= 0)
        return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    descriptor = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | (waits_for_reader ? 0 : O_NONBLOCK));
    if (descriptor >= 0)
        fcntl(descriptor, F_SETFL, O_APPEND);
    return descriptor;
}
