#include "gate/remote/room.h"

#include "base/io/file.h"
#include "elf/elf_file.h"

#include <unistd.h>

#define LOWEST_ADDRESS MIB /* well above vm.mmap_min_addr */
#define USER_ADDRESSES (UINT64_C(1) << 47)

static bool maps_file(int32_t tid, const struct proc_mapping *mapping, const struct binary *binary)
{
    AUTO_CLOSE int descriptor = proc_open_mapped(tid, mapping);
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == binary->status.st_dev &&
           status.st_ino == binary->status.st_ino;
}

bool find_bias(int32_t tid, const struct proc_maps *maps, const struct binary *binary,
               uint64_t code, uint64_t *bias)
{
    uint64_t offset;
    if (!elf_address_to_offset(binary->elf, code, &offset))
        return false;
    ARRAY_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->is_executable &&
            offset - mapping->file_offset < mapping->end - mapping->start &&
            maps_file(tid, mapping, binary)) {
            *bias = mapping->start + (offset - mapping->file_offset) - code;
            return true;
        }
    }
    return false;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* At the top of a gap, as the kernel would choose: heaps grow from below, and only the main stack
 * from above. */
uint64_t find_room_near(const struct proc_maps *maps, uint64_t code, size_t size)
{
    uint64_t best = 0;
    uint64_t below = LOWEST_ADDRESS;
    ARRAY_FOR_EACH(above, &maps->mappings) {
        uint64_t start = above->start - size;
        if (above->start >= below + size && above->start < USER_ADDRESSES &&
            strcmp(above->path, "[stack]") != 0 &&
            (best == 0 || distance(start, code) < distance(best, code)))
            best = start;
        below = MAX(below, above->end);
    }
    return best;
}

static uint64_t end_of_segments(int32_t tid, const struct proc_mapping *mapping)
{
    AUTO_CLOSE int descriptor = proc_open_mapped(tid, mapping);
    CLEANUP(elf_end_pointee) Elf *elf = descriptor >= 0 ? elf_open(descriptor) : NULL;
    uint64_t end = 0;
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            end = MAX(end, saturating_add(segment.p_offset, segment.p_memsz));
    return end > mapping->file_offset ? end - mapping->file_offset : UINT64_MAX;
}

/* The vDSO is a whole ELF file, whose section headers come last. */
static uint64_t end_of_vdso(int memory, const struct proc_mapping *mapping)
{
    Elf64_Ehdr header;
    if (pread(memory, &header, sizeof header, (off_t)mapping->start) != sizeof header ||
        header.e_shnum == 0)
        return UINT64_MAX;
    return saturating_add(header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize);
}

size_t count_spare_bytes(int32_t tid, int memory, const struct proc_mapping *mapping)
{
    if (!span_equals(mapping->permissions, "r-xp"))
        return 0;
    uint64_t used = strcmp(mapping->path, "[vdso]") == 0 ? end_of_vdso(memory, mapping)
                                                         : end_of_segments(tid, mapping);
    uint64_t size = mapping->end - mapping->start;
    return size - MIN(used, size);
}
