#include "elf/eh_frame.h"

#include "base/array.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* All zeros if there is none. */
static GElf_Phdr find_table(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment;
    return (GElf_Phdr){0};
}

void eh_frame_init(struct eh_frame *eh_frame, int descriptor)
{
    *eh_frame = (struct eh_frame){0};
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size < (off_t)sizeof(Elf64_Ehdr))
        return;
    size_t size = (size_t)status.st_size;
    void *image =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (image == MAP_FAILED)
        return;

    Elf *view = elf_memory(image, size);
    GElf_Phdr table = find_table(view);
    if (gelf_getclass(view) == ELFCLASS64 && table.p_type == PT_GNU_EH_FRAME) {
        elf_end(view);
        Elf64_Ehdr *header = image;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        view = elf_memory(image, size);
    }
    *eh_frame = (struct eh_frame){dwarf_getcfi_elf(view), view, image, size, table};
}

void eh_frame_deinit(struct eh_frame *eh_frame)
{
    dwarf_cfi_end(eh_frame->cfi);
    elf_end(eh_frame->view);
    if (eh_frame->image)
        munmap(eh_frame->image, eh_frame->size);
}

/* The table as every linker writes it. Addresses count from its own. */
struct table_entry {
    int32_t start, rules;
};

struct table_header {
    uint8_t version, pointer_encoding, count_encoding, entry_encoding;
    uint32_t pointer, count;
    struct table_entry entries[];
};

uint64_t eh_frame_function_start(const struct eh_frame *eh_frame, uint64_t address)
{
    uint64_t offset = eh_frame->table.p_offset;
    if (offset == 0 || offset % _Alignof(struct table_header) != 0 ||
        offset > eh_frame->size - sizeof(struct table_header))
        return address;
    const struct table_header *header = (const void *)((const char *)eh_frame->image + offset);
    if (header->count_encoding != DW_EH_PE_udata4 ||
        header->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header->count > (eh_frame->size - offset - sizeof *header) / sizeof *header->entries)
        return address;

    const struct {
        const struct table_entry *items;
        size_t count;
    } entries = {header->entries, header->count};
    uint64_t base = eh_frame->table.p_vaddr;
    size_t count = ARRAY_COUNT_UP_TO(&entries, start, (int64_t)(address - base));
    return count > 0 ? base + (uint64_t)(int64_t)entries.items[count - 1].start : address;
}

Dwarf_Frame *cfi_find_row(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *row;
    return cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0 ? row : NULL;
}
