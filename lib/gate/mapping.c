#include "gate/mapping.h"

#include "gate/remote/errand.h"
#include "gate/remote/room.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CALL_CLOSE = 3,
    CALL_MMAP = 9,
    CALL_MADVISE = 28,
    CALL_OPENAT = 257,
    CALL_MEMFD_CREATE = 319,
};

static struct errand_call call_for_file(bool is_ours)
{
    return is_ours ? (struct errand_call){"openat", CALL_OPENAT, 3,
                                          {(uint32_t)AT_FDCWD, ERRAND_TEXT, O_RDWR | O_CLOEXEC},
                                          .keeps_result = true}
                   : (struct errand_call){"memfd_create", CALL_MEMFD_CREATE, 2,
                                          {ERRAND_TEXT, MFD_CLOEXEC}, .keeps_result = true};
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
        {"mmap", CALL_MMAP, 6,
         {0, DATA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
          UINT32_MAX, 0},
         .keeps_result = true},
        {"madvise", CALL_MADVISE, 3, .arguments = {ERRAND_KEPT, DATA_SIZE, MADV_WIPEONFORK}},
    };
    AUTO_FREE char *text =
        shared >= 0 ? must_format("/proc/%d/fd/%d", getpid(), shared) : must_strdup(GATE_FILE_NAME);
    TRY(run_errand(held, &(struct errand){calls, COUNT_OF(calls), text}));
    place->data = (uint64_t)calls[COUNT_OF(calls) - 2].result;
    return NULL;
}

struct error *map_gate(struct held *held, const struct blueprint *blueprint, int shared,
                       struct gate_place *place, int *file)
{
    size_t size = gate_file_size(blueprint);
    place->start =
        find_room_near(&held->maps, place->bias + blueprint->stubs.items[0].function->address, size);
    AUTO_FREE byte_array trial = {0};
    TRY(build_gate_image(blueprint, *place, &trial, &(struct manifest){0}));
    TRY(run_mapping_errand(held, size, shared, place));
    if (shared >= 0)
        return NULL;
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, place->start + GATE_RUNTIME);
    *file = mapping && is_gate_mapping(mapping) ? gate_file_open(held->tid, mapping) : -1;
    return *file >= 0 ? NULL : error_new("the sampler's file cannot be opened through /proc");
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
    const struct proc_mapping *mapping = proc_mapping_at(&held->maps, data);
    if (!mapping || mapping->end < data + DATA_SIZE || mapping->inode != 0)
        return error_new("it has unmapped the sampler's data");
    TRY(clear(held, data, DATA_FILTER, false));
    TRY(clear(held, data + DATA_FILTER, table_size, true));
    return clear(held, data + DATA_TABLE, (table_size + WINDOW) * sizeof(uint64_t), true);
}
