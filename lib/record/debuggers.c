#include "record/debuggers.h"

#include "base/io/room.h"
#include "base/units.h"
#include "gate/removal.h"
#include "process/proc.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPERS_POLL (50 * MILLISECOND)

/* The id of the process that traces it, or 0. */
static int32_t tracer_of(int32_t pid)
{
    int32_t thread = (int32_t)proc_status_number(proc_live_thread(pid), "TracerPid");
    return thread ? (int32_t)proc_status_number(thread, "Tgid") : 0;
}

/* Closes either our perf events, or all else. */
static void close_descriptors(bool of_events)
{
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(AT_FDCWD, "/proc/self/fd", &descriptors);
    ARRAY_FOR_EACH(descriptor, &descriptors) {
        AUTO_FREE char *path = must_format("/proc/self/fd/%d", *descriptor);
        char kind[32] = "";
        if (readlink(path, kind, sizeof kind - 1) > 0 &&
            (strcmp(kind, "anon_inode:[perf_event]") == 0) == of_events)
            close(*descriptor);
    }
}

static _Noreturn void keep_probes(const struct debuggers *debuggers, int32_t pid)
{
    setsid();
    leave_memory_guard();
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close_descriptors(false); /* a reader of our output must see its end when we end */

    while (tracer_of(pid) != 0)
        usleep(KEEPERS_POLL / 1000);
    close_descriptors(true);
    /* These fail while the recorder or another keeper has them, and then the last one does it. */
    if (debuggers->has_patches)
        error_free(clear_gates_of(pid));
    error_free(uprobes_remove(debuggers->group));
    _exit(EXIT_SUCCESS);
}

static bool is_kept(struct debuggers *debuggers, int32_t pid)
{
    bool found = false;
    for (size_t i = debuggers->keepers.count; i-- > 0;) {
        struct keeper keeper = debuggers->keepers.items[i];
        if (keeper.pid > 0 && waitpid(keeper.pid, NULL, WNOHANG) != 0)
            ARRAY_REMOVE_UNORDERED(&debuggers->keepers, i);
        else
            found |= keeper.debugged == pid;
    }
    return found;
}

static char *describe_patches_under(const char *name, int32_t tracer, int32_t pid, pid_t keeper)
{
    char *warning = must_format("%s (%d) is attached to process %d, whose code cannot be restored "
                                "until it detaches",
                                name, tracer, pid);
    if (keeper > 0)
        must_append(&warning, "; ", "process %d will see to that, even after this recording",
                    keeper);
    return warning;
}

char *debuggers_check(struct debuggers *debuggers, int32_t pid)
{
    int32_t tracer = tracer_of(pid);
    AUTO_FREE char *name = tracer ? proc_comm(tracer) : NULL;
    /* strace sets no breakpoints, and perf-leak lets go in a moment. */
    if (!name || tracer == getpid() || strcmp(name, "perf-leak") == 0 ||
        (strcmp(name, "strace") == 0 && !debuggers->has_patches) || is_kept(debuggers, pid))
        return NULL;

    pid_t keeper = fork();
    if (keeper == 0)
        keep_probes(debuggers, pid);
    ARRAY_PUSH(&debuggers->keepers, (struct keeper){pid, keeper});
    debuggers->had_keeper |= keeper > 0;
    if (debuggers->has_patches)
        return describe_patches_under(name, tracer, pid, keeper);

    char *warning = must_format(
        "%s (%d) is attached to process %d. Its breakpoints on traced functions do not fire, and "
        "would kill the process if they outlasted the probes",
        name, tracer, pid);
    if (keeper > 0)
        must_append(&warning, ". ",
                    "So process %d keeps the probes in place, even after this recording, until %s "
                    "detaches: detach it when you can, and leave process %d alone",
                    keeper, name, keeper);
    else
        must_append(&warning, ". ", "Detach %s before this recording ends", name);
    return warning;
}

void debuggers_deinit(struct debuggers *debuggers)
{
    ARRAY_FREE(&debuggers->keepers);
}
