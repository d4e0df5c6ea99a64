#include "capture/hazards.h"

#include "base/span.h"
#include "base/text.h"
#include "capture/allocator.h"
#include "capture/proc.h"
#include "elf/elf_file.h"

#include <linux/seccomp.h>
#include <sys/utsname.h>
#include <unistd.h>

bool kernel_is_at_least(const char *release, unsigned major, unsigned minor, unsigned patch)
{
    const unsigned wanted[] = {major, minor, patch};
    struct span rest = span_of(release);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        uint64_t number = 0;
        span_take_decimal(&rest, &number);
        span_drop_prefix(&rest, ".");
        if (number != wanted[i])
            return number > wanted[i];
    }
    return true;
}

bool kernel_breaks_seccomp(const char *release)
{
    return kernel_is_at_least(release, 6, 11, 0) && !kernel_is_at_least(release, 6, 14, 0);
}

static bool is_go(const struct binary *binary)
{
    return elf_find_section(binary->elf, ".go.buildinfo") ||
           elf_find_section(binary->elf, ".note.go.buildid") ||
           elf_find_section(binary->elf, ".gopclntab");
}

struct error *check_return_probes(const struct target *target)
{
    ARRAY_FOR_EACH(binary, &target->binaries)
        if (is_go(*binary))
            return error_new("%s is written in Go, whose runtime moves stacks and crashes on "
                             "meeting a return probe",
                             (*binary)->path);

    struct utsname system;
    uint64_t mode;
    /* A command that we start inherits our own filter. */
    if (uname(&system) == 0 && kernel_breaks_seccomp(system.release) &&
        proc_status_number(target->pid ?: getpid(), "Seccomp", &mode) &&
        mode != SECCOMP_MODE_DISABLED)
        return error_new("the target runs under a seccomp filter, and on Linux 6.11 to 6.13 a "
                         "return probe makes a system call that the filter may kill it for");
    return NULL;
}

static const char exception_hazard[] =
    "a return probe would abort the target if an exception left it";

/* The target's means to leave a function other than by returning from it on the same stack. */
static const char *find_unusual_returns(const struct target *target)
{
    static const char *const switchers[] = {"swapcontext", "makecontext", "*jump_fcontext", NULL};
    ARRAY_FOR_EACH(entry, &target->binaries) {
        const struct binary *binary = *entry;
        if (binary_is_libc(binary))
            continue;
        if (binary_find_function(binary, "_Unwind_RaiseException") ||
            elf_find_section(binary->elf, ".gcc_except_table"))
            return exception_hazard;
        if (binary_mentions(binary, switchers))
            return "the program has coroutines, among which a return probe can return to the wrong "
                   "one";
    }
    return NULL;
}

const char *return_probe_hazard(const struct target *target, const struct probe_function *function)
{
    static const char *const look_at_their_caller[] = {"dlopen", "dlmopen", "dlsym", "dlvsym",
                                                       NULL};
    if (matches_any(function->name, look_at_their_caller))
        return "it behaves differently when a return probe hides its caller";
    return function->throws ? exception_hazard : find_unusual_returns(target);
}
