#include "plan/coverage.h"

#include "plan/allocator.h"

#include <fcntl.h>

/* Even stripped of the name, a static program has an allocator of its own. */
static bool has_own_allocator(struct binary *binary)
{
    GElf_Ehdr header;
    bool is_static =
        gelf_getehdr(binary->elf, &header) && header.e_entry != 0 && !binary_interpreter(binary) &&
        (header.e_type == ET_EXEC || !binary_mentions(binary, (const char *[]){"?*", NULL}));
    return is_static || binary_has_allocator(binary);
}

bool warn_of_unprobed_allocators(const struct target *target, const struct plan *plan,
                                 const struct modules *seen, struct warnings *warnings)
{
    if (!plan->traces_heap)
        return false;
    size_t before = warnings->messages.count;
    ARRAY_FOR_EACH(entry, &seen->list) {
        const struct module *module = *entry;
        if (module->descriptor < 0 || target_binary_of(target, module->descriptor))
            continue;
        struct binary *binary =
            binary_create(module->path, fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0));
        if (binary && has_own_allocator(binary))
            warnings_add(warnings,
                         "%s has a malloc of its own, but was loaded later and had no probes; "
                         "start that program directly, or attach to it with --pid",
                         module->path);
        binary_destroy(binary);
    }
    return warnings->messages.count > before;
}
