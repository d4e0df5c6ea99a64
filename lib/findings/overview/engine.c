#include "findings/overview/engine.h"

#include "base/text.h"
#include "elf/loader.h"

static enum engine engine_of_module(struct module *module, bool may_open_files)
{
    bool may_be_go =
        may_open_files && module->path[0] == '/' && !strstr(path_basename(module->path), ".so");
    return engine_of_file(module->path, may_be_go && module_load(module) ? module->elf : NULL);
}

static int32_t process_that_grew_most(const struct replay *replay)
{
    int32_t pid = replay->options.pid ?: replay->first_pid;
    uint64_t most = 0;
    ARRAY_FOR_EACH(process, &replay->processes) {
        if (process->rss > saturating_add(process->first_rss, most)) {
            most = process->rss - process->first_rss;
            pid = process->pid;
        }
    }
    return pid;
}

enum engine recognize_engine(struct replay *replay, bool may_open_files)
{
    const struct address_space *space =
        address_space_of(&replay->backtracer.spaces, process_that_grew_most(replay));
    struct module **modules = replay->modules.list.items;
    enum engine engine = ENGINE_NONE;
    ARRAY_FOR_EACH(mapping, &space->mappings)
        engine = engine ?: engine_of_module(modules[mapping->module], may_open_files);
    /* Text has no mappings, and those of a process that has ended are forgotten. */
    if (space->mappings.count == 0)
        ARRAY_FOR_EACH(module, &replay->modules.list)
            engine = engine ?: engine_of_module(*module, may_open_files);
    return engine;
}
