#include "fuzz.h"

#include "base/io/file.h"
#include "command.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(const void *data, size_t size)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, (off_t)size) != 0 ||
        pwrite(descriptor, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

void fuzz_analyze(const void *data, size_t size)
{
    static const char *const choices[][2] = {
        {"--format=text", "--top=9"},      {"--format=text", "--by=block"},
        {"--format=text", "--by=size"},    {"--format=text", "--by=backtrace"},
        {"--format=text", "--to=peak"},    {"--format=json", "--cycles=3"},
        {"--format=json", "--from=1"},     {"--format=columns", "--by=block"},
        {"--format=columns", "--by=time"}, {"--format=columns", "--by=backtrace"},
        {"--format=folded", "--top=9"},    {"--format=html", "--to=2"},
        {"--format=pprof", "--pid=700"},
    };
    const char *const *choice = choices[size % COUNT_OF(choices)];
    /* Under this --symfs no path that the fuzzer makes up is a file of the machine. */
    const char *arguments[] = {"analyze",
                               choice[0],
                               choice[1],
                               "--symfs=/proc/self/fdinfo",
                               "--output=/dev/null",
                               fuzz_file(data, size),
                               NULL};
    unsetenv("DEBUGINFOD_URLS");
    int status = run_analyze(COUNT_OF(arguments) - 1, (char **)arguments);
    if (status != EXIT_SUCCESS && status != EXIT_FAILURE)
        abort();
}
