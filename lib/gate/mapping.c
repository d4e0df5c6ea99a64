#include "gate/mapping.h"

#include "base/io/file.h"
#include "base/text.h"
#include "gate/remote/errand.h"
#include "gate/remote/room.h"
#include "process/image/live/pagemap.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CALL_CLOSE = 3,
    CALL_MMAP = 9,
    CALL_MUNMAP = 11,
    CALL_MADVISE = 28,
    CALL_OPENAT = 257,
    CALL_MEMFD_CREATE = 319,
};

static struct errand_call call_for_file(bool is_ours)
{
    return is_ours ? (struct errand_call){"openat",
                                          CALL_OPENAT,
                                          3,
                                          {(uint32_t)AT_FDCWD, ERRAND_TEXT, O_RDWR | O_CLOEXEC},
                                          .keeps_result = true}
                   : (struct errand_call){"memfd_create",
                                          CALL_MEMFD_CREATE,
                                          2,
                                          {ERRAND_TEXT, MFD_CLOEXEC},
                                          .keeps_result = true};
}

/* The code comes first, since that is what a security policy may refuse. */
static struct error *run_mapping_errand(struct held *held, size_t size, int shared,
                                        struct gate_place *place)
{
    struct errand_call calls[] = {
        call_for_file(shared >= 0),
        {"mmap for code", CALL_MMAP, 6,
         .arguments = {place->start + GATE_RUNTIME, size - GATE_RUNTIME, PROT_READ | PROT_EXEC,
                       MAP_PRIVATE | MAP_FIXED_NOREPLACE, ERRAND_KEPT, GATE_RUNTIME}},
        {"mmap", CALL_MMAP, 6,
         .arguments = {place->start, GATE_RUNTIME, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED_NOREPLACE, ERRAND_KEPT, 0}},
        {"close", CALL_CLOSE, 1, {ERRAND_KEPT}, .cleans_up = true},
        {"mmap",
         CALL_MMAP,
         6,
         {0, DATA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
          UINT32_MAX, 0},
         .keeps_result = true},
        {"madvise", CALL_MADVISE, 3, .arguments = {ERRAND_KEPT, DATA_FILTER, MADV_WIPEONFORK}},
        {"madvise", CALL_MADVISE, 3, .arguments = {ERRAND_KEPT, DATA_SIZE, MADV_NOHUGEPAGE}},
    };
    /* With those, the first use of a page would take hundreds. */
    AUTO_FREE char *huge_pages = read_kernel_file("/sys/kernel/mm/transparent_hugepage/enabled");
    const size_t count = COUNT_OF(calls) - !strstr(huge_pages, "[always]");
    AUTO_FREE char *text =
        shared >= 0 ? must_format("/proc/%d/fd/%d", getpid(), shared) : must_strdup(GATE_FILE_NAME);
    TRY(run_errand(held, &(struct errand){calls, count, .text = text}));
    place->data = (uint64_t)calls[COUNT_OF(calls) - 3].result;
    return NULL;
}

struct error *map_gate(struct held *held, const struct blueprint *blueprint, int shared,
                       struct gate_place *place, int *file)
{
    size_t size = gate_file_size(blueprint);
    place->start = find_room_near(&held->maps,
                                  place->bias + blueprint->stubs.items[0].function->address, size);
    AUTO_FREE byte_array trial = {0};
    TRY(build_gate_image(blueprint, *place, &trial, &(struct manifest){0}));
    struct error *error = run_mapping_errand(held, size, shared, place);
    if (error && error->code == ERRAND_CALL_FAILED)
        error_free(held_reread_maps(held) ?: unmap_unfinished_gates(held));
    TRY(error);
    if (shared >= 0)
        return NULL;
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, place->start + GATE_RUNTIME);
    *file = mapping && is_gate_mapping(mapping) ? gate_file_open(held->tid, mapping) : -1;
    return *file >= 0 ? NULL : error_new("the sampler's file cannot be opened through /proc");
}

static bool is_unfinished(const struct held *held, const struct proc_mapping *mapping)
{
    AUTO_CLOSE int file = is_gate_mapping(mapping) ? gate_file_open(held->tid, mapping) : -1;
    struct stat status;
    return fstat(file, &status) == 0 &&
           (uint64_t)status.st_size < GATE_RUNTIME + mapping->end - mapping->start &&
           gate_file_lock(file);
}

static bool is_data_of_a_gate(const struct held *held, uint64_t data)
{
    ARRAY_FOR_EACH(mapping, &held->maps.mappings) {
        AUTO_CLOSE int file = is_gate_mapping(mapping) ? gate_file_open(held->tid, mapping) : -1;
        struct manifest manifest;
        if (gate_file_read_manifest(file, &manifest) && manifest.data == data)
            return true;
    }
    return false;
}

/* Nobody was told where the data is. But its slots are wiped on fork, and have a size all their
 * own. */
struct data_search {
    const struct held *held;
    uint64_t start, size, resident; /* of the mapping at hand */
    uint64_t found;
};

static void look_for_data(void *context, const char *line)
{
    struct data_search *search = context;
    struct proc_mapping mapping;
    if (proc_parse_mapping(line, &mapping))
        *search = (struct data_search){search->held, mapping.start, mapping.end - mapping.start, 0,
                                       search->found};
    search->resident += proc_find_number(line, "Rss") + proc_find_number(line, "Swap");
    if (!starts_with(line, "VmFlags:") || !strstr(line, " wf") || search->size != DATA_FILTER ||
        search->resident > 0)
        return;
    const struct proc_mapping *rest =
        proc_mapping_at(&search->held->maps, search->start + DATA_FILTER);
    if (rest && rest->inode == 0 && rest->end >= search->start + DATA_SIZE &&
        !is_data_of_a_gate(search->held, search->start))
        search->found = search->start;
}

static struct error *unmap_gate(struct held *held, const struct proc_mapping *code)
{
    const struct proc_mapping *settings = proc_mapping_at(&held->maps, code->start - GATE_RUNTIME);
    uint64_t start = settings && settings->inode == code->inode ? settings->start : code->start;
    struct data_search search = {.held = held};
    AUTO_FREE char *smaps = must_format("/proc/%d/smaps", held->tid);
    proc_read_lines(AT_FDCWD, smaps, look_for_data, &search);
    struct errand_call calls[] = {
        {"munmap", CALL_MUNMAP, 2, .arguments = {start, code->end - start}},
        {"munmap", CALL_MUNMAP, 2, .arguments = {search.found, DATA_SIZE}}};
    return run_errand(held, &(struct errand){calls, search.found ? 2 : 1, .text = ""});
}

struct error *unmap_unfinished_gates(struct held *held)
{
    /* Backwards, since an errand reads the mappings again. */
    for (size_t i = held->maps.mappings.count; i-- > 0;)
        if (i < held->maps.mappings.count && is_unfinished(held, &held->maps.mappings.items[i]))
            TRY(unmap_gate(held, &held->maps.mappings.items[i]));
    return NULL;
}

/* Of pages that have all of `flags`. */
static uint64_t count_resident_bytes(int pagemap, uint64_t start, uint64_t size, uint64_t flags)
{
    const size_t count = size / GATE_PAGE;
    AUTO_FREE uint64_t *entries = must_alloc(count + 1, sizeof *entries);
    const ssize_t got = pread(pagemap, entries, count * sizeof *entries,
                              (off_t)(start / GATE_PAGE * sizeof *entries));
    uint64_t pages = 0;
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++)
        pages += (entries[i] & flags) == flags;
    return pages * GATE_PAGE;
}

struct own_memory gates_own_memory(int32_t pid)
{
    const int32_t tid = proc_live_thread(pid);
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(tid, &maps));
    AUTO_CLOSE int pagemap = proc_open(tid, "pagemap");
    struct own_memory own = {0};
    ARRAY_FOR_EACH(mapping, &maps.mappings) {
        AUTO_CLOSE int file = is_gate_mapping(mapping) ? gate_file_open(tid, mapping) : -1;
        struct manifest manifest;
        if (file < 0 || !gate_file_read_manifest(file, &manifest))
            continue;
        /* A slot that was only read is the kernel's page of zeros, which is nobody's alone. */
        own.anonymous += count_resident_bytes(pagemap, manifest.data, DATA_FILTER,
                                              ENTRY_PRESENT | ENTRY_EXCLUSIVE) +
                         count_resident_bytes(pagemap, manifest.data + DATA_FILTER,
                                              DATA_SIZE - DATA_FILTER, ENTRY_PRESENT);
        own.shared += count_resident_bytes(
            pagemap, mapping->start - GATE_RUNTIME,
            GATE_RUNTIME + MIN(mapping->end - mapping->start, DATA_SIZE), ENTRY_PRESENT);
    }
    return own;
}

static struct error *check_data(const struct held *held, uint64_t data)
{
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, data + DATA_FILTER);
    return mapping && mapping->end >= data + DATA_SIZE && mapping->inode == 0
               ? NULL
               : error_new("it has unmapped the sampler's data");
}

struct error *give_back_gate_data(struct held *held, uint64_t data)
{
    TRY(check_data(held, data));
    struct errand_call call = {"madvise", CALL_MADVISE, 3,
                               .arguments = {data, DATA_SIZE, MADV_DONTNEED}};
    return run_errand(held, &(struct errand){&call, 1, .text = ""});
}

/* Unless `touches`, a page that was never used stays so. */
static struct error *clear(const struct held *held, uint64_t start, uint64_t size, bool touches)
{
    static const unsigned char zeros[GATE_PAGE];
    for (uint64_t at = start; at < start + size; at += GATE_PAGE) {
        unsigned char page[GATE_PAGE];
        if (touches || !held_read(held, at, page, sizeof page) ||
            memcmp(page, zeros, sizeof page) != 0)
            TRY(held_write(held, at, zeros, sizeof zeros));
    }
    return NULL;
}

struct error *clear_gate_data(const struct held *held, uint64_t data, uint64_t table_size)
{
    TRY(check_data(held, data));
    TRY(clear(held, data, DATA_FILTER, false));
    TRY(clear(held, data + DATA_FILTER, table_size, true));
    return clear(held, data + DATA_TABLE, (table_size + WINDOW) * sizeof(uint64_t), true);
}
