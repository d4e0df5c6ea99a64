#include "fuzz.h"

#include "base/file.h"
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

void fuzz_analyze(const char *trace, size_t choice, const char *option, const char *value)
{
    static const char *const formats[][2] = {
        {"--format=text", "--top=9"},      {"--format=text", "--by=block"},
        {"--format=text", "--by=size"},    {"--format=text", "--by=backtrace"},
        {"--format=json", "--top=99"},     {"--format=columns", "--by=block"},
        {"--format=columns", "--by=time"}, {"--format=columns", "--by=backtrace"},
    };
    const char *const *format = formats[choice % COUNT_OF(formats)];
    /* Under this --symfs no path that the fuzzer makes up is a file of the machine. */
    const char *arguments[] = {"analyze", format[0], format[1], "--symfs=/proc/self/fdinfo",
                               trace,     option,    value,     NULL};
    unsetenv("DEBUGINFOD_URLS");
    int status = run_analyze(option ? 7 : 5, (char **)arguments);
    if (status != EXIT_SUCCESS && status != EXIT_FAILURE)
        abort();
}
