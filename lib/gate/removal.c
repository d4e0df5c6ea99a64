#include "gate/removal.h"

#include "base/intern.h"
#include "base/io/file.h"
#include "gate/mapping.h"
#include "gate/patching.h"
#include "gate/remote/errand.h"

#include <errno.h>
#include <fcntl.h>

#define TIMEOUT (3 * SECOND)
#define SHORT_TIMEOUT (250 * MILLISECOND)
#define WORTH_AN_ERRAND (512 * KIB)

enum {
    MOST_ROUNDS = 20 /* a process may fork a patched child just before it is restored */
};

/* Which gates to remove: with neither member set, all that no recording has. */
struct selection {
    const struct number_set *inodes; /* these, which are ours */
    const char *owner;
};

/* What there is to do in one process. The files stay open for their locks. */
struct removal {
    ARRAY(struct manifest) manifests;
    ARRAY(int) files;
    bool has_errand;
    bool is_sampled; /* by a recording that lives */
};

static void removal_deinit(struct removal *removal)
{
    ARRAY_FREE(&removal->manifests);
    ARRAY_FREE_EACH(file, &removal->files, close_pointee(file));
}

/* Returns whether it is selected. */
static bool consider_gate(int32_t tid, const struct proc_mapping *mapping,
                          struct selection selection, struct removal *removal)
{
    if (selection.inodes && number_set_find(selection.inodes, mapping->inode) == NO_ID)
        return false;
    int file = *ARRAY_PUSH(&removal->files, gate_file_open(tid, mapping));
    if (file < 0 || (selection.owner && !gate_file_has_owner(file, selection.owner)))
        return false;
    AUTO_CLOSE int memory = proc_open(tid, "mem");
    struct manifest manifest;
    if (!gate_file_read_manifest(file, &manifest) || count_patches(memory, &manifest).made == 0)
        return true;
    if (selection.inodes || gate_file_lock(file))
        ARRAY_PUSH(&removal->manifests, manifest);
    else
        removal->is_sampled = true;
    return true;
}

static void plan_removal(int32_t pid, struct selection selection, struct removal *removal)
{
    *removal = (struct removal){0};
    int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    bool has_gate = false;
    ARRAY_FOR_EACH(mapping, &maps.mappings)
        if (is_gate_mapping(mapping))
            has_gate |= consider_gate(tid, mapping, selection, removal);
    removal->has_errand = has_gate && !selection.inodes && has_old_errand(tid, &maps);
}

static struct error *restore(struct held *held, void *context)
{
    const struct removal *removal = context;
    ARRAY_FOR_EACH(manifest, &removal->manifests)
        TRY(take_back_patches(held, manifest));
    return removal->has_errand ? erase_old_errands(held) : NULL;
}

static struct error *give_back_data(struct held *held, void *context)
{
    const struct removal *removal = context;
    ARRAY_FOR_EACH(manifest, &removal->manifests)
        error_free(give_back_gate_data(held, manifest->data));
    return NULL;
}

static bool has_work(const struct removal *removal)
{
    return removal->manifests.count > 0 || removal->has_errand;
}

static struct error *carry_out(int32_t pid, struct removal *removal)
{
    struct error *error = has_work(removal)
                              ? change_process(pid, TIMEOUT, CHANGE_BY_WRITING, restore, removal)
                              : NULL;
    if (!error && has_work(removal) && gates_own_memory(pid).anonymous >= WORTH_AN_ERRAND)
        error_free(change_process(pid, SHORT_TIMEOUT, CHANGE_BY_ERRAND, give_back_data, removal));
    if (!error || error->code != ESRCH)
        return error_wrap(error, "the code of process %d cannot be restored", pid);
    error_free(error);
    return NULL;
}

/* Adds to `failed` those that could not be restored. Returns how many it has tried. */
static size_t remove_in_one_round(struct selection selection, struct number_set *failed,
                                  struct warnings *warnings)
{
    size_t tried = 0;
    AUTO_FREE pid_array pids = {0};
    proc_list_numbers(AT_FDCWD, "/proc", &pids);
    ARRAY_FOR_EACH(pid, &pids) {
        CLEANUP(removal_deinit) struct removal removal;
        plan_removal(*pid, selection, &removal);
        if (!has_work(&removal) || number_set_find(failed, (uint64_t)*pid) != NO_ID)
            continue;
        tried++;
        struct error *error = carry_out(*pid, &removal);
        if (error) {
            number_set_add(failed, (uint64_t)*pid);
            warnings_add(warnings,
                         "%s; it runs on safely, and `perf-leak probe --remove` tries again",
                         error->message);
        }
        error_free(error);
    }
    return tried;
}

static size_t remove_everywhere(struct selection selection, struct warnings *warnings)
{
    CLEANUP(number_set_deinit) struct number_set failed = {0};
    size_t total = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        size_t tried = remove_in_one_round(selection, &failed, warnings);
        if (tried == 0)
            return total - failed.numbers.count;
        total += tried;
    }
    warnings_add(warnings, "patched processes fork faster than they can be restored; they run on "
                           "safely, and `perf-leak probe --remove` tries again");
    return total - failed.numbers.count;
}

void remove_gates(const int *files, size_t count, struct warnings *warnings)
{
    CLEANUP(number_set_deinit) struct number_set inodes = {0};
    struct stat status;
    for (size_t i = 0; i < count; i++)
        if (fstat(files[i], &status) == 0)
            number_set_intern(&inodes, status.st_ino);
    if (count > 0)
        remove_everywhere((struct selection){.inodes = &inodes}, warnings);
}

size_t sweep_gates(const char *owner, struct warnings *warnings)
{
    return remove_everywhere((struct selection){.owner = owner}, warnings);
}

struct error *clear_gates_of(int32_t pid)
{
    CLEANUP(removal_deinit) struct removal removal;
    plan_removal(pid, (struct selection){0}, &removal);
    return removal.is_sampled
               ? error_new("process %d is being sampled by another perf-leak; end that first", pid)
               : carry_out(pid, &removal);
}
