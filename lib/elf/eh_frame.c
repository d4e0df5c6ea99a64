#include "elf/eh_frame.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

static bool has_table(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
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
    if (gelf_getclass(view) == ELFCLASS64 && has_table(view)) {
        elf_end(view);
        Elf64_Ehdr *header = image;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        view = elf_memory(image, size);
    }
    *eh_frame = (struct eh_frame){dwarf_getcfi_elf(view), view, image, size};
}

void eh_frame_deinit(struct eh_frame *eh_frame)
{
    dwarf_cfi_end(eh_frame->cfi);
    elf_end(eh_frame->view);
    if (eh_frame->image)
        munmap(eh_frame->image, eh_frame->size);
}

Dwarf_Frame *cfi_find_row(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *row;
    return cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0 ? row : NULL;
}
