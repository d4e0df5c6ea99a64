/* Preloaded into perf-leak: refuses what $WITHOUT names, which may be "bpf", "breakpoints" and
 * "perf", as some kernels, machines and containers do. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int is_refused(long number, const struct perf_event_attr *attr)
{
    const char *without = getenv("WITHOUT");
    if (number == SYS_perf_event_open)
        return strstr(without, "perf") ||
               (strstr(without, "breakpoints") && attr->type == PERF_TYPE_BREAKPOINT);
    return number == SYS_bpf && strstr(without, "bpf");
}

long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (is_refused(number, (const struct perf_event_attr *)arguments[0])) {
        errno = EPERM;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}
