#include "plan/hazards.h"

#include "base/io/file.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "plan/allocator.h"
#include "plan/seccomp_trial.h"
#include "process/proc.h"

#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

bool kernel_is_at_least(const char *version)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, version) >= 0;
}

bool kernel_may_break_seccomp(const char *release)
{
    return strverscmp(release, "6.11") >= 0 && strverscmp(release, "6.14") < 0;
}

static bool has_filter(int32_t tid)
{
    return proc_status_number(tid, "Seccomp") != SECCOMP_MODE_DISABLED;
}

static bool has_shadow_stack(int32_t tid)
{
    return proc_status_mentions(tid, "x86_Thread_features", "shstk");
}

static void note_shadow_mapping(void *found, const char *line)
{
    *(bool *)found |= starts_with(line, "VmFlags:") && strstr(line, " ss ");
}

/* arm64's shadow stack shows only as a mapping, and is worth seeking only where there can be one.
 */
static bool has_guarded_control_stack(int32_t pid)
{
    const unsigned long capability = 1UL << 32;
    bool found = false;
    if (arch_host()->elf_machine == EM_AARCH64 && getauxval(AT_HWCAP) & capability) {
        AUTO_CLOSE int task = proc_open(pid, ".");
        proc_read_lines(task, "smaps", note_shadow_mapping, &found);
    }
    return found;
}

static bool holds_for_any_thread(int32_t pid, bool (*holds)(int32_t tid))
{
    AUTO_FREE pid_array threads = proc_threads(pid);
    ARRAY_FOR_EACH(tid, &threads)
        if (holds(*tid))
            return true;
    return false;
}

static bool dies_of_seccomp(const struct target *target)
{
    /* A command that we start inherits our own filter. */
    if (!holds_for_any_thread(target->pid ?: getpid(), has_filter))
        return false;
    struct utsname system = {0};
    uname(&system);
    static bool was_tried;
    static enum trial_outcome outcome;
    outcome = was_tried ? outcome : try_return_probe_under_seccomp();
    was_tried = true;
    return outcome == TRIAL_IMPOSSIBLE ? kernel_may_break_seccomp(system.release)
                                       : outcome == TRIAL_KILLED;
}

static bool uses_shadow_stack(const struct target *target)
{
    /* glibc gives a program one only when this variable asks for it. */
    const char *tunables = getenv("GLIBC_TUNABLES") ?: "";
    bool asks = (strstr(tunables, "SHSTK") && !strstr(tunables, "-SHSTK")) ||
                strstr(tunables, "aarch64_gcs");
    const int32_t pid = target->pid ?: getpid();
    return holds_for_any_thread(pid, has_shadow_stack) || has_guarded_control_stack(pid) ||
           (!target->pid && asks);
}

struct error *check_for_gate_hazards(const struct target *target)
{
    if (arch_host()->elf_machine != EM_X86_64)
        return error_new("--sample and --size work only on x86-64");
    ARRAY_FOR_EACH(binary, &target->binaries)
        if (elf_is_go((*binary)->elf))
            return error_new("%s is written in Go, whose runtime is not known to bear being "
                             "sampled (" GO_ADVICE ")",
                             (*binary)->path);
    return uses_shadow_stack(target)
               ? error_new("the target has a shadow stack, to which the sampler's calls could look "
                           "like an attack; record it without sampling")
               : NULL;
}

char *any_return_probe_hazard(const struct target *target)
{
    ARRAY_FOR_EACH(binary, &target->binaries)
        if (elf_is_go((*binary)->elf))
            return must_format("%s is written in Go, whose runtime moves stacks and crashes on "
                               "meeting a return probe (" GO_ADVICE ")",
                               (*binary)->path);

    const char *safe_since = arch_host()->shadow_stacks_since;
    if (!kernel_is_at_least(safe_since) && uses_shadow_stack(target))
        return must_format("the target has a shadow stack, and before Linux %s a return probe "
                           "looks like an attack on it and kills the target",
                           safe_since);
    if (dies_of_seccomp(target))
        return must_strdup("the target runs under a seccomp filter, and on this kernel a return "
                           "probe makes a system call that the filter may kill it for");
    return NULL;
}

struct error *refuse_or_warn(const char *hazard, bool is_accepted, struct warnings *warnings)
{
    if (!is_accepted)
        return error_new("%s; to go on all the same, add --risk-crash", hazard);
    warnings_add(warnings, "%s", hazard);
    return NULL;
}

bool code_throws(const struct flow *flow)
{
    static const char *const throwers[] = {"__cxa_throw", "__cxa_rethrow", "_Z*St*__throw_*",
                                           "_Unwind_RaiseException", NULL};
    ARRAY_FOR_EACH(node, &flow->nodes)
        if (node->instruction.kind == INSTRUCTION_CALL &&
            matches_any(binary_callee(flow->binary, &node->instruction), throwers))
            return true;
    return false;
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

const char *return_probe_hazard(const struct target *target, const char *function, bool throws)
{
    static const char *const look_at_their_caller[] = {"dlopen", "dlmopen", "dlsym", "dlvsym",
                                                       NULL};
    if (matches_any(function, look_at_their_caller))
        return "it behaves differently when a return probe hides its caller";
    return throws ? exception_hazard : find_unusual_returns(target);
}
