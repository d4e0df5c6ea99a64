/* Preloaded into perf-leak: kills it just after its Nth step that changes a process, where N is
 * $FATAL_STEP. Such a step is a write to a file or to memory, or a ptrace request that acts.
 * $FATAL_SIGNAL replaces SIGKILL, and with $FATAL_AT_STOP a thread that it has let run stops first.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

static void take_step(void)
{
    static int steps;
    if (__atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED) == atoi(getenv("FATAL_STEP")))
        raise(atoi(getenv("FATAL_SIGNAL") ?: "9"));
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list list;
    va_start(list, request);
    pid_t tid = va_arg(list, pid_t);
    void *address = va_arg(list, void *);
    void *data = va_arg(list, void *);
    va_end(list);
    long (*real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");
    long result = real(request, tid, address, data);
    if (request == PTRACE_SYSCALL && getenv("FATAL_AT_STOP"))
        usleep(2000);
    if (request == PTRACE_SETREGSET || request == PTRACE_SETSIGMASK || request == PTRACE_SYSCALL ||
        request == PTRACE_CONT)
        take_step();
    return result;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    __typeof__(pwrite64) *real = dlsym(RTLD_NEXT, "pwrite64");
    ssize_t result = real(descriptor, bytes, size, offset);
    if (size != 4096) /* the table is cleared a page at a time */
        take_step();
    return result;
}
