#include "gate/code/prologue.h"

static uint64_t find_in_unit(Dwarf_Die *unit, uint64_t function)
{
    Dwarf_Lines *lines;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool is_end;
        if (dwarf_lineaddr(line, &address) == 0 && address >= function &&
            dwarf_lineprologueend(line, &is_end) == 0 && is_end)
            return address;
    }
    return 0;
}

uint64_t find_prologue_end(const struct binary *binary, uint64_t function)
{
    Dwarf *dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    uint64_t end = 0;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf && !end && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (dwarf_haspc(&unit, function) > 0)
            end = find_in_unit(&unit, function);
    dwarf_end(dwarf);
    return end;
}
