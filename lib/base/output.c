#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

struct error *output_check(const char *path)
{
    if (is_standard_output(path))
        return NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_new("cannot write %s: it is a directory", path);
    AUTO_FREE char *copy = must_strdup(path);
    if (access(exists ? path : dirname(copy), W_OK) != 0)
        return error_from_errno("cannot write %s", path);
    return NULL;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(struct output *output, mode_t mode)
{
    output->temporary = must_format("%s.XXXXXX", output->path);
    int descriptor = mkostemp(output->temporary, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    fchmod(descriptor, mode);
    return must_exist(fdopen(descriptor, "w"));
}

struct error *output_open(struct output *output, const char *path)
{
    *output = (struct output){.stream = stdout};
    if (is_standard_output(path))
        return NULL;

    struct stat status;
    bool exists = stat(path, &status) == 0;
    char *resolved = realpath(path, NULL); /* write through a symbolic link, not over it */
    output->path = resolved ? resolved : must_strdup(path);
    if (exists && !S_ISREG(status.st_mode))
        output->stream = fopen(path, "we");
    else
        output->stream = open_temporary(output, exists ? status.st_mode & 0777 : default_mode());
    if (output->stream)
        return NULL;

    struct error *error = error_from_errno("cannot write %s", path);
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
