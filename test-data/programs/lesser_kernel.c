/* Preloaded into perf-leak: refuses what $WITHOUT names, as some kernels, machines and containers
 * do. That may be "bpf", "perf", "breakpoints", "pidfd", and "novelties": all that
 * perf_event_open gained after Linux 5.4. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int is_too_new(const struct perf_event_attr *attr)
{
    enum {
        KNOWN_FLAG_BITS = 32,
        KNOWN_SAMPLE_BITS = 20,
        KNOWN_READ_BITS = 4
    };
    uint64_t flags = (&attr->read_format)[1];
    return attr->size > PERF_ATTR_SIZE_VER5 || flags >> KNOWN_FLAG_BITS ||
           attr->sample_type >> KNOWN_SAMPLE_BITS || attr->read_format >> KNOWN_READ_BITS ||
           (attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
}

/* Returns the errno, or 0. */
static int refusal_of(long number, const struct perf_event_attr *attr)
{
    const char *without = getenv("WITHOUT");
    if (number == SYS_pidfd_getfd && strstr(without, "pidfd"))
        return ENOSYS;
    if (number != SYS_perf_event_open)
        return number == SYS_bpf && strstr(without, "bpf") ? EPERM : 0;
    if (strstr(without, "breakpoints") && attr->type == PERF_TYPE_BREAKPOINT)
        return ENOSPC;
    return strstr(without, "perf")                            ? EPERM
           : strstr(without, "novelties") && is_too_new(attr) ? EINVAL
                                                              : 0;
}

long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    const int refusal = refusal_of(number, (const struct perf_event_attr *)arguments[0]);
    if (refusal) {
        errno = refusal;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}
