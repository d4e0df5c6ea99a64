#include "elf/elf_file.h"

#include "base/compiler.h"

#include <elfutils/libdwelf.h>
#include <string.h>

Elf *elf_open(int descriptor)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

void elf_end_pointee(Elf *const *elf)
{
    elf_end(*elf);
}

struct build_id elf_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_from(bytes, (size_t)MAX(size, 0));
}

struct build_id file_build_id(int descriptor)
{
    CLEANUP(elf_end_pointee) Elf *elf = elf_open(descriptor);
    return elf_build_id(elf);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

/* Goes by each segment's exact extent: lld and mold let segments share a page of the file. */
static bool translate(Elf *elf, uint64_t value, bool from_offset, uint64_t *result)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        uint64_t distance = value - (from_offset ? segment.p_offset : segment.p_vaddr);
        if (segment.p_type == PT_LOAD && distance < segment.p_filesz) {
            *result = distance + (from_offset ? segment.p_vaddr : segment.p_offset);
            return true;
        }
    }
    return false;
}

bool elf_offset_to_address(Elf *elf, uint64_t offset, uint64_t *address)
{
    return translate(elf, offset, true, address);
}

bool elf_address_to_offset(Elf *elf, uint64_t address, uint64_t *offset)
{
    return translate(elf, address, false, offset);
}

bool elf_is_go(Elf *elf)
{
    return elf_find_section(elf, ".go.buildinfo") || elf_find_section(elf, ".note.go.buildid") ||
           elf_find_section(elf, ".gopclntab");
}

static struct cursor take_padded(struct cursor *notes, uint32_t size)
{
    struct cursor taken = cursor_slice(notes, size);
    cursor_skip(notes, MIN(-size % 4, cursor_left(notes)));
    return taken;
}

bool elf_take_note(struct cursor *notes, struct elf_note *note)
{
    GElf_Nhdr header;
    cursor_read(notes, &header, sizeof header);
    struct cursor owner = take_padded(notes, header.n_namesz);
    const char *name = (const char *)owner.at;
    note->type = header.n_type;
    note->owner = (struct span){name, name + strnlen(name, cursor_left(&owner))};
    note->body = take_padded(notes, header.n_descsz);
    return !notes->overrun;
}
