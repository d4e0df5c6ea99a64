#include "plan/binary.h"

#include "base/text.h"
#include "elf/elf_file.h"
#include "elf/loader.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_defined_as(const GElf_Sym *symbol, unsigned type)
{
    return GELF_ST_TYPE(symbol->st_info) == type && symbol->st_shndx != SHN_UNDEF;
}

static void add_symbol(struct binary *binary, const char *name, const GElf_Sym *symbol,
                       bool is_exported)
{
    ARRAY_PUSH(&binary->names, name ?: "");
    bool is_indirect = is_defined_as(symbol, STT_GNU_IFUNC);
    if (name && (is_indirect || is_defined_as(symbol, STT_FUNC)))
        ARRAY_PUSH(&binary->functions, (struct function_symbol){symbol->st_value, symbol->st_size,
                                                                name, is_exported, is_indirect});
}

static void add_symbols(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        add_symbol(binary, elf_strptr(binary->elf, header->sh_link, symbol.st_name), &symbol,
                   header->sh_type == SHT_DYNSYM);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_symbol *a = left;
    const struct function_symbol *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->size, b->size) ?: strcmp(a->name, b->name);
}

struct binary *binary_create(const char *path, int descriptor)
{
    struct binary *binary = must_alloc(1, sizeof *binary);
    *binary = (struct binary){
        .path = must_strdup(path), .descriptor = descriptor, .elf = elf_open(descriptor)};
    GElf_Ehdr file_header;
    if (!gelf_getehdr(binary->elf, &file_header) ||
        file_header.e_machine != arch_host()->elf_machine ||
        file_header.e_ident[EI_CLASS] != ELFCLASS64 || fstat(descriptor, &binary->status) != 0) {
        binary_destroy(binary);
        return NULL;
    }

    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            add_symbols(binary, section, &header);
        binary->has_symbol_table |= header.sh_type == SHT_SYMTAB;
    }
    ARRAY_SORT(&binary->functions, compare_functions);
    binary->cfi = dwarf_getcfi_elf(binary->elf);
    return binary;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    modules_deinit(&binary->debug_files);
    ARRAY_FREE(&binary->functions);
    ARRAY_FREE(&binary->names);
    dwarf_cfi_end(binary->cfi);
    elf_end(binary->elf);
    close(binary->descriptor);
    free(binary->path);
    free(binary);
}

void binary_load_debug_symbols(struct binary *binary)
{
    struct build_id id = elf_build_id(binary->elf);
    if (binary->has_symbol_table || binary->debug_files.list.count > 0 || id.size == 0)
        return;
    module_id index = modules_intern(&binary->debug_files, binary->path, &id, 0);
    struct module *module = binary->debug_files.list.items[index];
    module->descriptor = fcntl(binary->descriptor, F_DUPFD_CLOEXEC, 0);
    if (!module_open(module))
        return;

    int count = dwfl_module_getsymtab(module->dwfl);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol = {0};
        GElf_Addr address = 0;
        const char *name =
            dwfl_module_getsym_info(module->dwfl, i, &symbol, &address, NULL, NULL, NULL);
        symbol.st_value = address - module->bias;
        add_symbol(binary, name, &symbol, false);
    }
    ARRAY_SORT(&binary->functions, compare_functions);
}

const struct function_symbol *binary_find_function(const struct binary *binary, const char *name)
{
    const struct function_symbol *found = NULL;
    ARRAY_FOR_EACH(function, &binary->functions)
        if ((!found || function->is_exported) && strcmp(function->name, name) == 0)
            found = function;
    return found;
}

bool binary_mentions(const struct binary *binary, const char *const *patterns)
{
    ARRAY_FOR_EACH(name, &binary->names)
        if (matches_any(*name, patterns))
            return true;
    return false;
}

bool binary_holds_text(const struct binary *binary, const char *text)
{
    Elf_Data *data = elf_rawdata(elf_find_section(binary->elf, ".rodata"), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

/* The file's bytes from a segment's `distance`-th byte to its end. */
static const char *segment_bytes(const struct binary *binary, const GElf_Phdr *segment,
                                 uint64_t distance, size_t *size)
{
    size_t file_size = 0;
    const char *file = elf_rawfile(binary->elf, &file_size);
    if (!file || distance >= segment->p_filesz || segment->p_offset > file_size ||
        segment->p_filesz > file_size - segment->p_offset)
        return NULL;
    *size = segment->p_filesz - distance;
    return file + segment->p_offset + distance;
}

const char *binary_interpreter(const struct binary *binary)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
        size_t size;
        const char *path =
            segment.p_type == PT_INTERP ? segment_bytes(binary, &segment, 0, &size) : NULL;
        if (path && path[size - 1] == '\0')
            return path;
    }
    return NULL;
}

const unsigned char *binary_bytes(const struct binary *binary, uint64_t address, unsigned flags,
                                  size_t *size)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
        const char *bytes = segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags
                                ? segment_bytes(binary, &segment, address - segment.p_vaddr, size)
                                : NULL;
        if (bytes)
            return (const unsigned char *)bytes;
    }
    return NULL;
}

bool binary_decode(const struct binary *binary, uint64_t address, struct instruction *instruction)
{
    size_t size;
    const unsigned char *code = binary_bytes(binary, address, PF_X, &size);
    *instruction = instruction_at(address);
    return code && arch_host()->decode(code, size, instruction);
}

static const struct function_symbol *function_at(const struct binary *binary, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(&binary->functions, address, address);
    const struct function_symbol *function = count > 0 ? &binary->functions.items[count - 1] : NULL;
    return function && address - function->address < function->size ? function : NULL;
}

static bool has_cfi(const struct binary *binary, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *row = cfi_find_row(binary->cfi, address);
    return row != NULL;
}

bool binary_knows_extent(const struct binary *binary, uint64_t address)
{
    return function_at(binary, address) || has_cfi(binary, address);
}

bool binary_continues(const struct binary *binary, const struct instruction *call)
{
    const struct function_symbol *function = function_at(binary, call->address);
    return function ? call->next - function->address < function->size : has_cfi(binary, call->next);
}

bool binary_has_more_code(const struct binary *binary, const struct instruction *instruction)
{
    const struct function_symbol *function = function_at(binary, instruction->address);
    return function && instruction->next - function->address < function->size &&
           has_cfi(binary, instruction->next);
}

bool binary_has_entry_within(const struct binary *binary, uint64_t after, uint64_t up_to)
{
    size_t before = ARRAY_COUNT_UP_TO(&binary->functions, address, after);
    return before < binary->functions.count && binary->functions.items[before].address <= up_to;
}

static const char *find_slot_in_section(const struct binary *binary, Elf_Scn *section,
                                        const GElf_Shdr *header, uint64_t slot, GElf_Sym *symbol)
{
    Elf_Scn *table = elf_getscn(binary->elf, header->sh_link);
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(table, NULL);
    GElf_Rela relocation;
    GElf_Shdr table_header;
    for (int i = 0; relocations && symbols && gelf_getrela(relocations, i, &relocation); i++) {
        unsigned type = GELF_R_TYPE(relocation.r_info);
        if (relocation.r_offset == slot &&
            (type == arch_host()->plt_relocation || type == arch_host()->got_relocation) &&
            gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), symbol) &&
            gelf_getshdr(table, &table_header))
            return elf_strptr(binary->elf, table_header.sh_link, symbol->st_name);
    }
    return NULL;
}

/* Returns the name of the symbol that fills a GOT slot, or NULL. */
static const char *find_slot(const struct binary *binary, uint64_t slot, GElf_Sym *symbol)
{
    const char *name = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         !name && (section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header);)
        if (header.sh_type == SHT_RELA)
            name = find_slot_in_section(binary, section, &header, slot, symbol);
    return name;
}

bool binary_resolve_slot(const struct binary *binary, uint64_t slot, uint64_t *address)
{
    GElf_Sym symbol;
    if (!find_slot(binary, slot, &symbol) || !is_defined_as(&symbol, STT_FUNC))
        return false;
    *address = symbol.st_value;
    return true;
}

const char *binary_callee(const struct binary *binary, const struct instruction *call)
{
    const struct function_symbol *function = function_at(binary, call->destination);
    if (function || call->destination == 0)
        return function ? function->name : "";

    uint64_t slot = call->destination;
    struct instruction stub;
    if (binary_decode(binary, call->destination, &stub)) {
        /* A PLT entry may begin with a landing pad. */
        if (stub.kind != INSTRUCTION_SLOT_JUMP &&
            (!binary_decode(binary, stub.next, &stub) || stub.kind != INSTRUCTION_SLOT_JUMP))
            return "";
        slot = stub.destination;
    }
    return find_slot(binary, slot, &(GElf_Sym){0}) ?: "";
}
