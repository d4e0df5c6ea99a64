#include "python/live.h"

#include "base/io/file.h"
#include "elf/engine.h"
#include "process/image/live/pagemap.h"
#include "process/proc.h"

#include <unistd.h>

#define LARGEST_VARIABLES (16 * MIB)

static bool is_written(uint64_t entry)
{
    return entry & (ENTRY_PRESENT | ENTRY_SWAPPED) && !(entry & ENTRY_FILE);
}

static bool may_read(const struct live_memory *live, uint64_t address)
{
    uint64_t entry;
    return live->pagemap < 0 ||
           (pread(live->pagemap, &entry, sizeof entry,
                  (off_t)(address / (uint64_t)getpagesize() * sizeof entry)) > 0 &&
            is_written(entry));
}

static bool read_live(void *context, uint64_t address, void *into, size_t size)
{
    const struct live_memory *live = context;
    if (may_read(live, address) &&
        pread(live->descriptor, into, size, (off_t)address) == (ssize_t)size)
        return true;
    memset(into, 0, size);
    return false;
}

void live_memory_open(struct live_memory *live, int32_t pid, const struct python_layout *layout)
{
    *live = (struct live_memory){
        {read_live, live, layout}, proc_open(proc_live_thread(pid), "mem"), -1};
}

void live_memory_close(struct live_memory *live)
{
    close_pointee(&live->descriptor);
    close_pointee(&live->pagemap);
}

/* Of the program and of libpython. */
static range_array find_variables(int32_t pid)
{
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(proc_live_thread(pid), &maps));
    range_array ranges = {0};
    const char *program = NULL;
    uint64_t end_of_data = 0;
    ARRAY_FOR_EACH(mapping, &maps.mappings) {
        const bool is_file = mapping->path[0] == '/';
        const bool is_writable = span_find(mapping->permissions, "w");
        program = program ?: is_file ? mapping->path : NULL;
        const bool is_data = is_file && is_writable &&
                             (strcmp(mapping->path, program) == 0 ||
                              engine_of_file(mapping->path, NULL) == ENGINE_CPYTHON);
        if (is_data || (!is_file && is_writable && mapping->start == end_of_data))
            ranges_extend(&ranges, (struct address_range){
                                       mapping->start,
                                       MIN(mapping->end, mapping->start + LARGEST_VARIABLES)});
        end_of_data = is_data ? mapping->end : 0;
    }
    return ranges;
}

bool find_live_python(struct live_memory *live, int32_t pid, struct python_sighting *sighting,
                      range_array *variables)
{
    *variables = find_variables(pid);
    live->pagemap = proc_open(proc_live_thread(pid), "pagemap");
    return live->pagemap >= 0 && find_python(&live->memory, variables, sighting);
}
