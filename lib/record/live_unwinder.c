#include "record/live_unwinder.h"

#include "elf/elf_file.h"

#include <inttypes.h>
#include <unistd.h>

void live_unwinder_init(struct live_unwinder *live)
{
    *live = (struct live_unwinder){.modules = {.is_live = true}};
    unwinder_init(&live->unwinder, &live->modules, &live->stacks);
}

void live_unwinder_deinit(struct live_unwinder *live)
{
    unwinder_deinit(&live->unwinder);
    address_spaces_deinit(&live->spaces);
    stacks_deinit(&live->stacks);
    ARRAY_FREE(&live->module_of_file);
    string_set_deinit(&live->files);
    modules_deinit(&live->modules);
}

/* The build id is read from the file rather than asked of the kernel, which before 5.12 cannot
 * give it, and after that only if the page is in memory. */
static module_id open_module(struct live_unwinder *live, int32_t pid, int32_t tid,
                             const struct proc_mapping *mapping)
{
    int descriptor = proc_open_mapped(tid, mapping);
    if (descriptor < 0 && tid != pid)
        descriptor = proc_open_mapped(pid, mapping);

    AUTO_FREE char *key = must_format("%" PRIu64 " %s", mapping->inode, mapping->path);
    uint32_t file = string_set_find(&live->files, key, strlen(key));
    if (descriptor < 0 && file != NO_ID)
        return live->module_of_file.items[file];

    struct build_id id = descriptor >= 0 ? file_build_id(descriptor) : (struct build_id){0};
    module_id index =
        modules_intern_mapped(&live->modules, pid, mapping->path, &id, mapping->inode);
    struct module *module = live->modules.list.items[index];
    if (descriptor < 0)
        return index;
    *ARRAY_AT_GROWING(&live->module_of_file, string_set_intern(&live->files, key, strlen(key))) =
        index;
    if (module->descriptor < 0)
        module->descriptor = descriptor;
    else
        close(descriptor);
    return index;
}

const struct build_id *live_unwinder_map(struct live_unwinder *live, int32_t pid, int32_t tid,
                                         const struct proc_mapping *mapping)
{
    module_id module = open_module(live, pid, tid, mapping);
    address_spaces_map(
        &live->spaces, pid,
        (struct mapping){mapping->start, mapping->end, mapping->file_offset, module});
    return &live->modules.list.items[module]->build_id;
}

const struct walk *live_unwind(struct live_unwinder *live, const struct tracepoint *tracepoint,
                               const struct perf_sample *sample)
{
    const struct address_space *space = address_space_of(&live->spaces, sample->pid);
    if (cursor_left(&sample->registers) > 0) {
        struct registers registers;
        arch_unpack_registers(live->unwinder.arch, tracepoint->channel->attr.sample_regs_user,
                              sample->registers.at, &registers);
        return unwind_snapshot(&live->unwinder, space, registers, tracepoint->is_inside_function,
                               (struct stack_copy){sample->stack.at, cursor_left(&sample->stack),
                                                   sample->stack_is_full,
                                                   tracepoint->is_inside_function});
    }
    struct cursor chain = perf_user_chain(sample->chain);
    if (cursor_left(&chain) == 0)
        chain = cursor_over(&sample->address, sizeof sample->address);
    return unwind_chain(&live->unwinder, space, chain.at, cursor_left(&chain) / sizeof(uint64_t));
}
