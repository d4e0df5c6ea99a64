#include "elf/function_parts.h"

#include "base/cursor.h"
#include "elf/elf_file.h"

#include <dwarf.h>

static bool find_symbol(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const char *name,
                        GElf_Sym *symbol)
{
    Elf_Data *data = elf_getdata(section, NULL);
    for (int i = 0; data && gelf_getsym(data, i, symbol); i++)
        if (symbol->st_shndx != SHN_UNDEF &&
            strcmp(elf_strptr(elf, header->sh_link, symbol->st_name) ?: "", name) == 0)
            return true;
    return false;
}

/* Its entry comes right after the function's own, and has a frame from its first byte on: the rules
 * do not begin by advancing. Entries are taken to have the one form that the linkers write. */
static void find_cold_part(const Elf_Data *data, uint64_t address, uint64_t function,
                           uint64_t *start, uint64_t *size)
{
    struct cursor table = cursor_over(data->d_buf, data->d_size);
    for (bool is_next = false; cursor_left(&table) > 0;) {
        struct cursor entry = cursor_slice(&table, cursor_u32(&table));
        if (cursor_u32(&entry) == 0)
            continue;
        const uint64_t place = address + (uint64_t)(entry.at - (const unsigned char *)data->d_buf);
        const uint64_t first = place + (uint64_t)(int64_t)(int32_t)cursor_u32(&entry);
        const uint32_t length = cursor_u32(&entry);
        cursor_skip(&entry, cursor_u8(&entry));
        const uint8_t rule = cursor_u8(&entry);
        if (is_next && (rule == DW_CFA_def_cfa_offset || rule == DW_CFA_def_cfa)) {
            *start = first;
            *size = length;
        }
        if (is_next)
            return;
        is_next = first == function;
    }
}

struct function_parts find_exported_function(Elf *elf, const char *name)
{
    GElf_Sym symbol;
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(elf, section)) &&
           !(gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM)) {
    }
    struct function_parts parts = {0};
    if (!section || !find_symbol(elf, section, &header, name, &symbol) ||
        !elf_address_to_offset(elf, symbol.st_value, &parts.main.start))
        return parts;
    parts.main.size = symbol.st_size;
    section = elf_find_section(elf, ".eh_frame");
    const Elf_Data *data =
        section && gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;
    uint64_t cold = 0;
    if (data && data->d_buf)
        find_cold_part(data, header.sh_addr, symbol.st_value, &cold, &parts.cold.size);
    if (!elf_address_to_offset(elf, cold, &parts.cold.start))
        parts.cold.size = 0;
    return parts;
}
