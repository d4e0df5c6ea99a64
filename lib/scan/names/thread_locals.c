#include "scan/names/thread_locals.h"

#include "elf/elf_file.h"

enum {
    VECTOR_ENTRY_SIZE = 16, /* in glibc's table of a thread's blocks, by module number */
    PROGRAM_NUMBER = 1,
};

static bool find_size(Elf *elf, uint64_t *size)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_TLS) {
            *size = segment.p_memsz;
            return true;
        }
    }
    return false;
}

static bool distance_by_number(struct word_reader *reader, uint64_t number, uint64_t *distance)
{
    const struct process_image *image = reader->image;
    uint64_t thread_pointer = image->threads.items[0].thread_pointer;
    uint64_t vector;
    uint64_t block;
    if (!read_known_word(reader, thread_pointer + image->arch->thread_layout.vector_offset,
                         &vector) ||
        !read_known_word(reader, vector + number * VECTOR_ENTRY_SIZE, &block))
        return false;
    *distance = block - thread_pointer;
    return image_region_at(image, block) != NULL;
}

/* The loader has left the module's number, or a variable's distance, where the code looks for it.
 * A descriptor has the distance in its second word, or an address if the block is not static. */
static bool distance_by_relocation(struct word_reader *reader, const struct mapped_file *file,
                                   const GElf_Rela *relocation, Elf_Data *symbols,
                                   uint64_t *distance)
{
    const struct process_image *image = reader->image;
    unsigned type = (unsigned)GELF_R_TYPE(relocation->r_info);
    int index = (int)GELF_R_SYM(relocation->r_info);
    GElf_Sym symbol = {0};
    uint64_t value;
    bool is_descriptor = type == image->arch->tls_descriptor_relocation;
    uint64_t place = file->bias + relocation->r_offset + is_descriptor * sizeof value;
    if ((!is_descriptor && type != image->arch->tls_module_relocation &&
         type != image->arch->tls_offset_relocation) ||
        (index != 0 && (!gelf_getsym(symbols, index, &symbol) || symbol.st_shndx == SHN_UNDEF)) ||
        !read_known_word(reader, place, &value))
        return false;
    if (type == image->arch->tls_module_relocation)
        return distance_by_number(reader, value, distance);
    if (is_descriptor && image_region_at(image, value)) /* of the module's number */
        return read_known_word(reader, value, &value) &&
               distance_by_number(reader, value, distance);
    *distance = value - symbol.st_value - (uint64_t)relocation->r_addend;
    return true;
}

static bool find_distance(const struct mapped_files *files, const struct mapped_file *file,
                          uint64_t *distance)
{
    if (file == mapped_file_before(files, files->image->program_entry))
        return distance_by_number(files->reader, PROGRAM_NUMBER, distance);
    static const char *const sections[] = {".rela.dyn", ".rela.plt"};
    Elf_Data *symbols = elf_getdata(elf_find_section(file->module->elf, ".dynsym"), NULL);
    for (size_t k = 0; k < COUNT_OF(sections); k++) {
        Elf_Data *relocations = elf_getdata(elf_find_section(file->module->elf, sections[k]), NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
            if (distance_by_relocation(files->reader, file, &relocation, symbols, distance))
                return true;
    }
    return false;
}

void find_thread_local_blocks(struct mapped_files *files, thread_local_blocks *blocks)
{
    ARRAY_FOR_EACH(file, &files->list) {
        struct thread_local_block block = {.file = file};
        if (mapped_file_open(file) && find_size(file->module->elf, &block.size) &&
            find_distance(files, file, &block.distance))
            ARRAY_PUSH(blocks, block);
    }
}
