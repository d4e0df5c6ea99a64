#include "capture/coverage.h"

#include <fcntl.h>

static bool traces_heap(const struct plan *plan)
{
    ARRAY_FOR_EACH(event, &plan->events)
        if (strcmp(event->name, "malloc") == 0)
            return true;
    return false;
}

static bool was_considered(const struct target *target, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return true;
    ARRAY_FOR_EACH(binary, &target->binaries)
        if ((*binary)->status.st_dev == status.st_dev && (*binary)->status.st_ino == status.st_ino)
            return true;
    return false;
}

void warn_of_unprobed_allocators(const struct target *target, const struct plan *plan,
                                 const struct modules *seen, struct warnings *warnings)
{
    if (!traces_heap(plan))
        return;
    ARRAY_FOR_EACH(entry, &seen->list) {
        const struct module *module = *entry;
        if (module->descriptor < 0 || was_considered(target, module->descriptor))
            continue;
        struct binary *binary =
            binary_create(module->path, fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0));
        if (binary && binary_find_function(binary, "malloc") &&
            binary_find_function(binary, "free"))
            warnings_add(warnings,
                         "%s has a malloc of its own, but was loaded later and had no probes; "
                         "start that program directly, or attach to it with --pid",
                         module->path);
        binary_destroy(binary);
    }
}
