#include "plan/target.h"

#include "base/text.h"
#include "symbols/demangle.h"

#include <fnmatch.h>
#include <unistd.h>

void target_deinit(struct target *target)
{
    ARRAY_FREE(&target->left_out);
    ARRAY_FREE_EACH(member, &target->members, ARRAY_FREE(&member->binaries));
    ARRAY_FREE_EACH(binary, &target->binaries, binary_destroy(*binary));
}

bool warn_of_left_out(int32_t pid, const char *reason, struct warnings *warnings)
{
    AUTO_FREE char *name = proc_comm(pid);
    if (!proc_has_memory(pid))
        return false;
    warnings_add(warnings, "%s (%d) is left out: %s", name, pid, reason);
    return true;
}

void target_leave_out(struct target *member, const char *reason, struct warnings *warnings)
{
    if (warn_of_left_out(member->pid, reason, warnings))
        ARRAY_PUSH(&member->whole->left_out, member->pid);
    ARRAY_FREE(&member->binaries);
}

pid_array target_pids(const struct target *target)
{
    pid_array pids = {0};
    TARGET_FOR_EACH_PROCESS(process, target)
        ARRAY_PUSH(&pids, process->pid);
    return pids;
}

struct binary *target_binary_of(const struct target *target, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return NULL;
    ARRAY_FOR_EACH(known, &target->binaries)
        if ((*known)->status.st_dev == status.st_dev && (*known)->status.st_ino == status.st_ino)
            return *known;
    return NULL;
}

struct binary *target_add(struct target *target, const char *path, int descriptor)
{
    if (descriptor < 0)
        return NULL;
    struct binary *known = target_binary_of(target, descriptor);
    if (known) {
        close(descriptor);
        return known;
    }
    struct binary *shared = target->whole ? target_binary_of(target->whole, descriptor) : NULL;
    if (shared)
        close(descriptor);
    struct binary *binary = shared ?: binary_create(path, descriptor);
    if (binary)
        ARRAY_PUSH(&target->binaries, binary);
    if (binary && target->whole && !shared)
        ARRAY_PUSH(&target->whole->binaries, binary);
    return binary;
}

bool binary_matches(const struct binary *binary, const char *pattern)
{
    const char *deleted = strstr(binary->path, " (deleted)");
    AUTO_FREE char *path = must_copy_text(binary->path, deleted ? (size_t)(deleted - binary->path)
                                                                : strlen(binary->path));
    return fnmatch(pattern, strchr(pattern, '/') ? path : path_basename(path), 0) == 0;
}

static struct definition definition_of(struct binary *binary,
                                       const struct function_symbol *function)
{
    return (struct definition){binary, function->address,
                               function->is_indirect ? function->name : NULL};
}

static void add_definition(definition_array *found, struct definition definition)
{
    ARRAY_FOR_EACH(known, found)
        if (known->binary == definition.binary && known->address == definition.address)
            return;
    ARRAY_PUSH(found, definition);
}

void target_find(const struct target *target, const struct binary *only, const char *name,
                 definition_array *found)
{
    ARRAY_FOR_EACH(entry, &target->binaries) {
        struct binary *binary = *entry;
        bool takes_private = only || entry == target->binaries.items;
        bool is_exported = false;
        if (only && binary != only)
            continue;
        /* One name may have several versions. */
        ARRAY_FOR_EACH(function, &binary->functions) {
            if ((function->is_exported || takes_private) && strcmp(function->name, name) == 0) {
                add_definition(found, definition_of(binary, function));
                is_exported |= function->is_exported;
            }
        }
        if (is_exported)
            return;
    }
}

/* A compiler's clone, "name.constprop.0", has its arguments elsewhere and does not count. */
static bool is_named(const struct function_symbol *function, const char *name)
{
    if (strcmp(function->name, name) == 0)
        return true;
    const char *last_scope = strrchr(name, ':');
    if (!starts_with(function->name, "_Z") || strchr(function->name, '.') ||
        !strstr(function->name, last_scope ? last_scope + 1 : name))
        return false;
    AUTO_FREE char *readable = readable_name(function->name);
    return strcmp(readable, name) == 0;
}

static void search_binaries(const struct target *target, const struct binary *only,
                            const char *name, bool with_debug_files, definition_array *found)
{
    ARRAY_FOR_EACH(binary, &target->binaries) {
        if (found->count > 0 || (only && *binary != only))
            continue;
        if (with_debug_files)
            binary_load_debug_symbols(*binary);
        ARRAY_FOR_EACH(function, &(*binary)->functions)
            if (is_named(function, name))
                add_definition(found, definition_of(*binary, function));
    }
}

void target_search(const struct target *target, const struct binary *only, const char *name,
                   definition_array *found)
{
    AUTO_FREE definition_array more = {0};
    target_find(target, only, name, &more);
    if (more.count == 0)
        search_binaries(target, only, name, false, &more);
    if (more.count == 0)
        search_binaries(target, only, name, true, &more);
    ARRAY_FOR_EACH(definition, &more)
        add_definition(found, *definition);
}
