#include "gate/gates.h"

#include "base/io/file.h"
#include "gate/mapping.h"
#include "gate/patching.h"
#include "gate/remote/borrowing.h"
#include "gate/remote/room.h"
#include "gate/removal.h"

#include <sys/mman.h>

#define STARTUP_TIME (10 * SECOND)
#define SHARE_OF_ROOM 4 /* a child that it forks will come to need as much again */

/* An allocator of one process. */
struct site {
    const struct blueprint *blueprint;
    uint64_t bias;
};

typedef ARRAY(struct site) site_array;

static struct error *lack_of_room(const struct gates *gates)
{
    return error_new(
        "a process has only %s of memory left before its limit, and sampling could get "
        "it killed; raise the limit, or do without --sample and --size",
        format_bytes((double)gates->room).text);
}

struct error *gates_init(struct gates *gates)
{
    TRY(draw_blueprints(gates->plan, &gates->blueprints));
    gates->table_size = gate_table_size(
        &gates->plan->sampling, gates->room / SHARE_OF_ROOM / MAX(gates->blueprints.count, 1));
    return gates->table_size > 0 ? NULL : lack_of_room(gates);
}

void gates_deinit(struct gates *gates)
{
    ARRAY_FOR_EACH(gate, &gates->list) {
        close_pointee(&(*gate)->file.descriptor);
        free((*gate)->file.path);
        free(*gate);
    }
    ARRAY_FREE(&gates->list);
    blueprints_deinit(&gates->blueprints);
}

static site_array list_sites(const struct gates *gates, int32_t tid, const struct proc_maps *maps)
{
    site_array sites = {0};
    ARRAY_FOR_EACH(blueprint, &gates->blueprints) {
        struct site site = {.blueprint = blueprint};
        if (find_bias(tid, maps, blueprint->binary, blueprint->stubs.items[0].function->address,
                      &site.bias))
            ARRAY_PUSH(&sites, site);
    }
    return sites;
}

/* Takes the file, which is locked. */
static struct gate *add_gate(struct gates *gates, const struct blueprint *blueprint, int file)
{
    struct gate *gate = *ARRAY_PUSH(&gates->list, must_alloc(1, sizeof *gate));
    gate->file = (struct binary){.path = must_strdup(GATE_FILE_NAME), .descriptor = file};
    fstat(file, &gate->file.status);
    gate->blueprint = blueprint;
    return gate;
}

static struct gate *find_own_gate(const struct gates *gates, const struct proc_maps *maps,
                                  const struct blueprint *blueprint)
{
    ARRAY_FOR_EACH(mapping, &maps->mappings)
        ARRAY_FOR_EACH(gate, &gates->list)
            if ((*gate)->blueprint == blueprint && mapping->inode == (*gate)->file.status.st_ino &&
                is_gate_mapping(mapping))
                return *gate;
    return NULL;
}

/* A thread may still be inside, so a gate is used again only if not a byte need change. */
static bool fits(int file, const struct proc_mapping *mapping, struct site site,
                 struct manifest *manifest)
{
    if (mapping->end - mapping->start != gate_file_size(site.blueprint) - GATE_RUNTIME ||
        !gate_file_read_manifest(file, manifest))
        return false;
    struct gate_place place = {site.bias, mapping->start - GATE_RUNTIME, manifest->data};
    AUTO_FREE byte_array image = {0};
    struct error *error = build_gate_image(site.blueprint, place, &image, manifest);
    bool is_same = !error && gate_file_holds(file, &image);
    error_free(error);
    return is_same;
}

static struct gate *take_over_gate(struct gates *gates, int32_t tid, const struct proc_maps *maps,
                                   struct site site)
{
    ARRAY_FOR_EACH(mapping, &maps->mappings) {
        int file = is_gate_mapping(mapping) ? gate_file_open(tid, mapping) : -1;
        struct manifest manifest;
        if (file >= 0 && fits(file, mapping, site, &manifest) && gate_file_lock(file)) {
            struct gate *gate = add_gate(gates, site.blueprint, file);
            gate->manifest = manifest;
            return gate;
        }
        close_pointee(&file);
    }
    return NULL;
}

static struct error *prepare(const struct gates *gates, const struct gate *gate)
{
    return gate_file_prepare(gate->file.descriptor, &gates->plan->sampling, gates->table_size,
                             gates->owner);
}

static struct error *fill(struct gate *gate, struct gate_place place)
{
    AUTO_FREE byte_array image = {0};
    TRY(build_gate_image(gate->blueprint, place, &image, &gate->manifest));
    return gate_file_write(gate->file.descriptor, &image);
}

static struct error *check_process(const struct held *held, const site_array *sites)
{
    if (sites->count == 0)
        return error_new("it does not run its allocator's code from that file");
    ARRAY_FOR_EACH(thread, &held->threads)
        if (!thread->is_asleep && thread->registers.fs_base == 0)
            return for_now(error_new("thread %d has no thread pointer", thread->tid));
    ARRAY_FOR_EACH(site, sites)
        TRY(check_untouched(held->memory, site->blueprint, site->bias));
    return NULL;
}

static struct error *map_missing_gates(struct held *held, void *context)
{
    struct gates *gates = context;
    AUTO_FREE site_array sites = list_sites(gates, held->tid, &held->maps);
    TRY(check_process(held, &sites));
    /* After mlockall, a mapping is resident as a whole. */
    if (proc_status_number(held->tid, "VmLck") > 0 &&
        gates->room / SHARE_OF_ROOM < sites.count * DATA_SIZE)
        return lack_of_room(gates);
    TRY(unmap_unfinished_gates(held));
    ARRAY_FOR_EACH(site, &sites) {
        if (find_own_gate(gates, &held->maps, site->blueprint))
            continue;
        struct gate_place place = {.bias = site->bias};
        int file;
        TRY(map_gate(held, site->blueprint, -1, &place, &file));
        struct gate *gate = add_gate(gates, site->blueprint, file);
        if (!gate_file_lock(file))
            return error_from_errno("the sampler's file cannot be locked");
        TRY(prepare(gates, gate));
        TRY(fill(gate, place));
    }
    return NULL;
}

struct timed_work {
    struct gates *gates;
    held_work *work;
};

static struct error *work_and_time(struct held *held, void *context)
{
    const struct timed_work *timed = context;
    struct error *error = timed->work(held, timed->gates);
    timed->gates->longest_pause = MAX(timed->gates->longest_pause, time_now() - held->since);
    return error;
}

static struct error *change(struct gates *gates, int32_t pid, enum way_of_change way,
                            held_work *work)
{
    return change_process(pid, gates->timeout, way, work_and_time,
                          &(struct timed_work){gates, work});
}

struct error *gates_map(struct gates *gates, int32_t pid)
{
    int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    TRY(proc_read_maps(tid, &maps));
    AUTO_FREE site_array sites = list_sites(gates, tid, &maps);
    bool has_all = sites.count > 0;
    ARRAY_FOR_EACH(site, &sites) {
        if (find_own_gate(gates, &maps, site->blueprint))
            continue;
        const struct gate *gate = take_over_gate(gates, tid, &maps, *site);
        has_all &= gate != NULL;
        TRY(gate ? prepare(gates, gate) : NULL);
    }
    return has_all ? NULL : change(gates, pid, CHANGE_BY_ERRAND, map_missing_gates);
}

static bool is_armed(int memory, const struct gate *gate)
{
    return count_patches(memory, &gate->manifest).made == gate->manifest.count;
}

static struct error *arm_all(struct held *held, void *context)
{
    struct gates *gates = context;
    AUTO_FREE site_array sites = list_sites(gates, held->tid, &held->maps);
    size_t count = sites.count;
    ARRAY_FOR_EACH(site, &sites)
        if (!find_own_gate(gates, &held->maps, site->blueprint))
            return error_new("it was not there when the sampling began");
    ARRAY_KEEP_IF(site, &sites,
                  !is_armed(held->memory, find_own_gate(gates, &held->maps, site->blueprint)));
    if (count == 0 || sites.count > 0)
        TRY(check_process(held, &sites));
    ARRAY_FOR_EACH(site, &sites) {
        const struct gate *gate = find_own_gate(gates, &held->maps, site->blueprint);
        TRY(clear_gate_data(held, gate->manifest.data, gates->table_size));
        TRY(make_patches(held, &gate->manifest));
    }
    gates->has_armed = true;
    return NULL;
}

struct error *gates_arm(struct gates *gates, int32_t pid)
{
    return change(gates, pid, CHANGE_BY_WRITING, arm_all);
}

/* The kernel reads the probes' instructions from it before the rest can be known. */
struct error *gates_make(struct gates *gates)
{
    AUTO_FREE byte_array runtime = {0};
    ARRAY_APPEND(&runtime, gate_runtime, gate_runtime_size);
    ARRAY_FOR_EACH(blueprint, &gates->blueprints) {
        int file = memfd_create(GATE_FILE_NAME, MFD_CLOEXEC);
        if (file < 0)
            return error_from_errno("cannot make the sampler's file");
        gate_file_lock(file);
        TRY(prepare(gates, add_gate(gates, blueprint, file)));
        TRY(gate_file_write(file, &runtime));
    }
    return NULL;
}

static bool has_all_it_needs(const struct gates *gates, int32_t pid)
{
    struct thread_registers registers;
    if (!get_registers(pid, &registers) || registers.fs_base == 0)
        return false;
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(pid, &maps));
    AUTO_FREE site_array sites = list_sites(gates, pid, &maps);
    return sites.count == gates->blueprints.count;
}

static struct error *map_and_arm(struct held *held, void *context)
{
    struct gates *gates = context;
    AUTO_FREE site_array sites = list_sites(gates, held->tid, &held->maps);
    TRY(check_process(held, &sites));
    ARRAY_FOR_EACH(site, &sites) {
        struct gate *gate = gates->list.items[site->blueprint - gates->blueprints.items];
        struct gate_place place = {.bias = site->bias};
        TRY(map_gate(held, site->blueprint, gate->file.descriptor, &place, NULL));
        TRY(fill(gate, place));
    }
    return arm_all(held, gates);
}

struct error *gates_launch(struct gates *gates, int32_t pid)
{
    nanoseconds deadline = time_now() + STARTUP_TIME;
    bool is_running;
    while ((is_running = run_to_system_call(pid, deadline)) && !has_all_it_needs(gates, pid))
        continue;
    if (!is_running || !run_to_plain_stop(pid, deadline))
        return error_new("it did not load the expected allocator%s",
                         time_now() >= deadline ? " in time" : "");
    return change_stopped_process(pid, map_and_arm, gates);
}

void gates_set_open(const struct gates *gates, bool is_open)
{
    ARRAY_FOR_EACH(gate, &gates->list)
        gate_file_set_open((*gate)->file.descriptor, &gates->plan->sampling, is_open);
}

bool gates_have_flag(const struct gates *gates, unsigned setting)
{
    ARRAY_FOR_EACH(gate, &gates->list)
        if (gate_file_setting((*gate)->file.descriptor, setting) != 0)
            return true;
    return false;
}

bool gates_are_bypassed(const struct gates *gates, int32_t pid)
{
    AUTO_CLOSE int memory = proc_open(proc_live_thread(pid), "mem");
    ARRAY_FOR_EACH(gate, &gates->list)
        if (count_patches(memory, &(*gate)->manifest).bypassed > 0)
            return true;
    return false;
}

bool gates_remove(const struct gates *gates, struct warnings *warnings)
{
    AUTO_FREE ARRAY(int) files = {0};
    ARRAY_FOR_EACH(gate, &gates->list)
        ARRAY_PUSH(&files, (*gate)->file.descriptor);
    size_t before = warnings->messages.count;
    remove_gates(files.items, files.count, warnings);
    return warnings->messages.count == before;
}
