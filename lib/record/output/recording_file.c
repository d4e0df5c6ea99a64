#include "record/output/recording_file.h"

#include "base/io/destination.h"
#include "base/io/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void recording_file_settle(struct recording_file *file)
{
    if (file->displaced)
        unlink(file->displaced);
    free(file->displaced);
    file->displaced = NULL;
}

static void forget_names(struct recording_file *file)
{
    recording_file_settle(file);
    free(file->name);
    free(file->temporary);
    free(file->old);
}

struct error *recording_file_open(struct recording_file *file, const char *path)
{
    *file = (struct recording_file){.name = destination_own_name(path)};
    if (file->name) {
        file->temporary = must_format("%s.XXXXXX", file->name);
        file->descriptor = mkostemp(file->temporary, O_CLOEXEC);
    } else {
        /* Without a reader, opening a FIFO would block while the target pays for the probes. */
        file->descriptor = destination_open_through(path, false);
    }
    if (file->descriptor >= 0 && file->name)
        invoker_give(file->descriptor);
    if (file->descriptor >= 0)
        return NULL;
    struct error *error = error_from_errno("cannot write %s", path);
    forget_names(file);
    return error;
}

struct error *recording_file_publish(struct recording_file *file, bool keeps_earlier)
{
    if (!file->name)
        return NULL;
    struct stat earlier;
    if (keeps_earlier && stat(file->name, &earlier) == 0 && earlier.st_size > 0) {
        AUTO_FREE char *old = must_format("%s.old", file->name);
        file->displaced = must_format("%s.old", file->temporary);
        (void)!link(old, file->displaced); /* there may be none, or no links on this disk */
        if (rename(file->name, old) != 0)
            return error_from_errno("cannot keep the earlier recording as %s", old);
        file->old = must_strdup(old);
    }
    if (rename(file->temporary, file->name) != 0)
        return error_from_errno("cannot write %s", file->name);
    free(file->temporary);
    file->temporary = NULL;
    return NULL;
}

int recording_file_close(struct recording_file *file, bool is_worthless)
{
    int failure = close(file->descriptor) == 0 ? 0 : errno;
    if (file->temporary || (file->name && is_worthless)) {
        unlink(file->temporary ?: file->name);
        if (file->old && rename(file->old, file->name) == 0 && file->displaced)
            rename(file->displaced, file->old);
    }
    forget_names(file);
    return failure;
}
