/* Preloaded into perf-leak: refuses what perf_event_open gained after Linux 5.4, as that kernel
 * does. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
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

long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && is_too_new((const struct perf_event_attr *)arguments[0])) {
        errno = EINVAL;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}
