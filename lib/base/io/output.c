#include "base/io/output.h"

#include "base/io/destination.h"
#include "base/io/file.h"
#include "base/io/invoker.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t mode_for(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_mode & 0777;
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static int open_temporary(struct output *output)
{
    output->temporary = must_format("%s.XXXXXX", output->path);
    int descriptor = mkostemp(output->temporary, O_CLOEXEC);
    if (descriptor >= 0) {
        fchmod(descriptor, mode_for(output->path));
        invoker_give(descriptor);
    }
    return descriptor;
}

struct error *output_open(struct output *output, const char *path)
{
    *output = (struct output){.stream = stdout};
    if (destination_is_standard_output(path))
        return NULL;

    char *own_name = destination_own_name(path);
    output->path = own_name ?: must_strdup(path);
    int descriptor = own_name ? open_temporary(output) : destination_open_through(path, true);
    output->stream = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (output->stream)
        return NULL;

    struct error *error = error_from_errno("cannot write %s", path);
    close_pointee(&descriptor);
    free(output->path);
    free(output->temporary);
    return error;
}

struct error *output_close(struct output *output, struct error *outcome)
{
    const char *name = output->path ? output->path : "standard output";
    bool failed = fflush(output->stream) != 0 || ferror(output->stream);
    if (output->path && fclose(output->stream) != 0)
        failed = true;
    if (!failed && !outcome && output->temporary)
        failed = rename(output->temporary, output->path) != 0;
    if (failed && !outcome)
        outcome = error_from_errno("cannot write %s", name);

    if (outcome && output->temporary)
        unlink(output->temporary);
    free(output->path);
    free(output->temporary);
    return outcome;
}
