#include "elf/module.h"

#include "base/span.h"
#include "base/text.h"
#include "elf/search.h"

#include <inttypes.h>
#include <unistd.h>

void modules_deinit(struct modules *modules)
{
    ARRAY_FOR_EACH(entry, &modules->list) {
        struct module *module = *entry;
        dwfl_end(module->session);
        if (module->descriptor >= 0)
            close(module->descriptor);
        free(module->path);
        free(module->problem);
        free(module);
    }
    ARRAY_FREE(&modules->list);
    string_set_deinit(&modules->keys);
}

uint32_t modules_intern(struct modules *modules, const char *path, const struct build_id *build_id,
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
            .path = must_copy_text(name.at, span_length(name)),
            .build_id = id,
            .inode = inode,
            .was_deleted = was_deleted,
            .descriptor = -1,
        };
        ARRAY_PUSH(&modules->list, module);
    }
    return index;
}

bool is_anonymous_path(const char *path)
{
    static const char *const patterns[] = {"",          "//anon",   "/dev/zero*", "/anon_hugepage*",
                                           "/SYSV*",    "/memfd:*", "\\[anon*",   "\\[heap]",
                                           "\\[stack*", NULL};
    return matches_any(path, patterns);
}

uint32_t modules_intern_mapped(struct modules *modules, int32_t pid, const char *path,
                               const struct build_id *build_id, uint64_t inode)
{
    if (build_id->size > 0 || !is_anonymous_path(path))
        return modules_intern(modules, path, build_id, inode);
    AUTO_FREE char *map = must_format("/tmp/perf-%d.map", pid);
    uint32_t index = modules_intern(modules, map, NULL, 0);
    modules->list.items[index]->is_jit = true;
    return index;
}

static int find_elf(Dwfl_Module *dwfl, void **context, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    struct module *module = *context;
    int descriptor = search_module_file(module, file_name);
    if (descriptor >= 0 || module->build_id.size == 0 || module->owner->is_live)
        return descriptor;
    dwfl_module_report_build_id(dwfl, module->build_id.bytes, module->build_id.size, 0);
    return dwfl_build_id_find_elf(dwfl, context, name, base, file_name, elf);
}

static int find_debuginfo(Dwfl_Module *dwfl, void **context, const char *name, Dwarf_Addr base,
                          const char *file_name, const char *link, GElf_Word crc, char **found_name)
{
    struct module *module = *context;
    if (module->owner->is_live)
        return -1;
    /* libdwfl asks a second time, once it has DWARF, for the file that dwz shares among modules. */
    Dwarf_Addr dwarf_bias;
    dwfl_module_info(dwfl, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    int descriptor = dwarf_bias == (Dwarf_Addr)-1
                         ? search_debug_file(module, file_name, link, crc, found_name)
                         : search_shared_debug_file(module, link, found_name);
    if (descriptor >= 0)
        return descriptor;
    /* Without names it searches by build id alone: /usr/lib/debug, then DEBUGINFOD_URLS if set. */
    return dwfl_standard_find_debuginfo(dwfl, context, name, base, NULL, NULL, 0, found_name);
}

static const Dwfl_Callbacks callbacks = {.find_elf = find_elf, .find_debuginfo = find_debuginfo};

static void load(struct module *module)
{
    module->session = must_exist(dwfl_begin(&callbacks));
    Dwfl_Module *dwfl = must_exist(dwfl_report_module(module->session, module->path, 0, INT64_MAX));
    void **context;
    dwfl_module_info(dwfl, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = module;
    dwfl_report_end(module->session, NULL, NULL);

    module->elf = dwfl_module_getelf(dwfl, &module->bias);
    module->dwfl = module->elf ? dwfl : NULL;
}

bool module_open(struct module *module)
{
    if (!module->was_opened && !module->is_jit) {
        load(module);
        module->problem = search_explain(module);
    }
    module->was_opened = true;
    return module->dwfl != NULL;
}

void modules_report_problems(const struct modules *modules, struct warnings *warnings)
{
    ARRAY_FOR_EACH(module, &modules->list)
        if ((*module)->problem)
            warnings_add(warnings, "%s", (*module)->problem);
}
