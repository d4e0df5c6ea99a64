#include "elf/module.h"

#include "base/span.h"
#include "base/text.h"

#include <inttypes.h>
#include <unistd.h>

void modules_deinit(struct modules *modules)
{
    ARRAY_FOR_EACH(entry, &modules->list) {
        struct module *module = *entry;
        dwfl_end(module->session);
        eh_frame_deinit(&module->eh_frame);
        if (module->descriptor >= 0)
            close(module->descriptor);
        debug_file_deinit(&module->debug_file);
        debug_file_deinit(&module->shared_debug_file);
        ARRAY_FREE(&module->calls);
        free(module->path);
        free(module->problem);
        free(module);
    }
    debug_file_deinit(&modules->expected);
    ARRAY_FREE(&modules->list);
    string_set_deinit(&modules->keys);
}

module_id modules_intern(struct modules *modules, const char *path, const struct build_id *build_id,
                         uint64_t inode)
{
    struct span name = span_of(path);
    bool was_deleted = span_drop_suffix(&name, " (deleted)");
    struct build_id id = build_id ? *build_id : (struct build_id){0};
    AUTO_FREE char *key = must_format("%s %" PRIu64 " %.*s", build_id_format(&id).text,
                                      id.size ? 0 : inode, SPAN_ARGUMENTS(name));

    uint32_t index = string_set_intern(&modules->keys, key, strlen(key));
    if (index == modules->list.count) {
        struct module *module = must_alloc(1, sizeof *module);
        *module = (struct module){
            .owner = modules,
            .path = span_copy(name),
            .build_id = id,
            .inode = inode,
            .was_deleted = was_deleted,
            .descriptor = -1,
        };
        ARRAY_PUSH(&modules->list, module);
    }
    return index;
}

static bool is_anonymous_path(const char *path)
{
    static const char *const patterns[] = {"",          "//anon",   "/dev/zero*", "/anon_hugepage*",
                                           "/SYSV*",    "/memfd:*", "\\[anon*",   "\\[heap]",
                                           "\\[stack*", NULL};
    return matches_any(path, patterns);
}

bool is_perf_map_path(const char *path)
{
    return starts_with(path, "/tmp/perf-") && span_ends_with(span_of(path), ".map");
}

module_id modules_intern_mapped(struct modules *modules, int32_t pid, const char *path,
                                const struct build_id *build_id, uint64_t inode)
{
    if (build_id->size > 0 || !is_anonymous_path(path))
        return modules_intern(modules, path, build_id, inode);
    AUTO_FREE char *map = must_format("/tmp/perf-%d.map", pid);
    module_id index = modules_intern(modules, map, NULL, 0);
    modules->list.items[index]->is_jit = true;
    return index;
}

void module_set_problem(struct module *module, const char *format, ...)
{
    free(module->problem);
    module->problem = FORMAT_OWN_ARGUMENTS(format);
}

void modules_report_problems(const struct modules *modules, struct warnings *warnings)
{
    ARRAY_FOR_EACH(module, &modules->list)
        if ((*module)->problem)
            warnings_add(warnings, "%s", (*module)->problem);
}
