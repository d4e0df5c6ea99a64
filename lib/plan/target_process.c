/* The files that a running process has really mapped. */
#include "base/io/file.h"
#include "plan/target.h"
#include "process/proc.h"

#include <errno.h>
#include <link.h>
#include <unistd.h>

/* Of any list in the target's memory, which we do not trust to end. */
#define MAX_ENTRIES 4096
#define MOST_TRIES 8

struct process_view {
    struct target *target;
    int32_t tid;
    struct proc_maps maps;
    int memory;
};

static bool peek(const struct process_view *view, uint64_t address, void *into, size_t size)
{
    return address != 0 && pread(view->memory, into, size, (off_t)address) == (ssize_t)size;
}

static void add_mapping(const struct process_view *view, const struct proc_mapping *mapping)
{
    if (mapping)
        target_add(view->target, mapping->path, proc_open_mapped(view->tid, mapping));
}

static uint64_t find_entry_point(const struct process_view *view)
{
    AUTO_CLOSE int descriptor = proc_open(view->tid, "auxv");
    for (Elf64_auxv_t entry; read(descriptor, &entry, sizeof entry) == sizeof entry;)
        if (entry.a_type == AT_ENTRY)
            return entry.a_un.a_val;
    return 0;
}

/* The dynamic linker publishes its list through DT_DEBUG in the executable's dynamic section. */
static uint64_t find_link_map(const struct process_view *view, uint64_t entry_point)
{
    Elf *elf = view->target->binaries.items[0]->elf;
    GElf_Ehdr header;
    GElf_Phdr segment;
    uint64_t dynamic = 0;
    for (int i = 0; gelf_getehdr(elf, &header) && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            dynamic = entry_point - header.e_entry + segment.p_vaddr;

    Elf64_Dyn tag;
    struct r_debug debug;
    for (size_t i = 0;
         dynamic && i < MAX_ENTRIES && peek(view, dynamic + i * sizeof tag, &tag, sizeof tag) &&
         tag.d_tag != DT_NULL;
         i++)
        if (tag.d_tag == DT_DEBUG && peek(view, tag.d_un.d_ptr, &debug, sizeof debug))
            return (uintptr_t)debug.r_map;
    return 0;
}

static void add_in_lookup_order(const struct process_view *view, uint64_t entry_point)
{
    struct link_map link;
    uint64_t at = find_link_map(view, entry_point);
    for (size_t i = 0; i < MAX_ENTRIES && peek(view, at, &link, sizeof link);
         i++, at = (uintptr_t)link.l_next)
        add_mapping(view, proc_mapping_at(&view->maps, (uintptr_t)link.l_ld));

    /* Whatever that list lacks. Libraries are mapped downwards, in the order of loading. */
    for (size_t i = view->maps.mappings.count; i-- > 0;)
        if (view->maps.mappings.items[i].is_executable)
            add_mapping(view, &view->maps.mappings.items[i]);
}

static struct error *add_files(struct process_view *view)
{
    int32_t pid = view->target->pid;
    struct error *error = proc_read_maps(view->tid, &view->maps);
    if (error && error->code == EACCES)
        return error_wrap(error, "process %d is not yours to inspect; run perf-leak with sudo",
                          pid);
    TRY(error);
    if (view->maps.mappings.count == 0)
        return error_new(
            "process %d has no memory of its own: it has exited, or is a kernel thread", pid);

    uint64_t entry_point = find_entry_point(view);
    add_mapping(view, proc_mapping_at(&view->maps, entry_point));
    if (view->target->binaries.count == 0)
        return error_new("the executable of process %d cannot be read, or is not an %s program",
                         pid, arch_host()->name);
    add_in_lookup_order(view, entry_point);
    return NULL;
}

static struct error *read_through(struct target *target, int32_t tid)
{
    AUTO_CLOSE int memory = proc_open(tid, "mem");
    struct process_view view = {.target = target, .tid = tid, .memory = memory};
    struct error *error = add_files(&view);
    proc_maps_deinit(&view.maps);
    return error;
}

/* The thread through which we look may end meanwhile, and its files with it. */
static struct error *read_process(struct target *target)
{
    TRY(proc_check_process(target->pid));
    for (int tries = 1;; tries++) {
        const int32_t tid = proc_live_thread(target->pid);
        struct error *error = read_through(target, tid);
        if (tries == MOST_TRIES || proc_live_thread(target->pid) == tid)
            return error;
        error_free(error);
    }
}

struct error *target_from_pid(struct target *target, int32_t pid)
{
    *target = (struct target){.pid = pid};
    return read_process(target);
}

struct error *target_from_pids(struct target *target, const pid_array *pids,
                               struct warnings *warnings)
{
    if (pids->count == 1)
        return target_from_pid(target, pids->items[0]);
    *target = (struct target){0};
    struct error *first_error = NULL;
    ARRAY_FOR_EACH(pid, pids) {
        struct target member = {.pid = *pid, .whole = target};
        struct error *error = read_process(&member);
        if (error)
            target_leave_out(&member, error->message, warnings);
        else
            ARRAY_PUSH(&target->members, member);
        first_error = error_first(first_error, error);
    }
    if (target->members.count == 0)
        return first_error ?: error_new("all the processes have ended");
    error_free(first_error);
    target->pid = target->members.items[0].pid;
    return NULL;
}
