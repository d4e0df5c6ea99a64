#include "python/live.h"

#include "base/io/file.h"
#include "elf/engine.h"
#include "process/image/live/pagemap.h"
#include "process/proc.h"

#include <unistd.h>

#define LARGEST_VARIABLES (16 * MIB)

static bool read_live(void *context, uint64_t address, void *into, size_t size)
{
    const struct live_memory *live = context;
    if (pread(live->descriptor, into, size, (off_t)address) == (ssize_t)size)
        return true;
    memset(into, 0, size);
    return false;
}

void live_memory_open(struct live_memory *live, int32_t pid, const struct python_layout *layout)
{
    *live =
        (struct live_memory){{read_live, live, layout}, proc_open(proc_live_thread(pid), "mem")};
}

void live_memory_close(struct live_memory *live)
{
    close_pointee(&live->descriptor);
}

/* Reading any other page would fault it in, and the process would seem to grow. */
static void add_used_pages(int pagemap, struct address_range range, range_array *ranges)
{
    const uint64_t size = (uint64_t)getpagesize();
    const size_t count = (range.end - range.start) / size;
    AUTO_FREE uint64_t *entries = must_alloc(count + 1, sizeof *entries);
    if (pread(pagemap, entries, count * sizeof *entries,
              (off_t)(range.start / size * sizeof *entries)) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        if (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED) && !(entries[i] & ENTRY_FILE))
            ranges_extend(ranges, (struct address_range){range.start + i * size,
                                                         range.start + (i + 1) * size});
}

range_array find_python_variables(int32_t pid)
{
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    error_free(proc_read_maps(proc_live_thread(pid), &maps));
    AUTO_CLOSE int pagemap = proc_open(proc_live_thread(pid), "pagemap");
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
            add_used_pages(
                pagemap,
                (struct address_range){mapping->start,
                                       MIN(mapping->end, mapping->start + LARGEST_VARIABLES)},
                &ranges);
        end_of_data = is_data ? mapping->end : 0;
    }
    return ranges;
}
