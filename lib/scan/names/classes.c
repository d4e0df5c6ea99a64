#include "scan/names/classes.h"

#include "process/image/reader.h"

#include "base/text.h"
#include "scan/names/dwarf/spelling.h"
#include "symbols/demangle.h"

/* An image may lack the constants of a program that is loaded at a fixed address. */
static bool read_constant(const struct mapped_files *files, uint64_t address, uint64_t *word)
{
    const struct mapped_file *file = mapped_file_open_at(files, address);
    if (!file || read_known_word(files->reader, address, word))
        return file != NULL;
    struct cursor bytes = mapped_file_bytes(file, address);
    *word = cursor_u64(&bytes);
    return !bytes.overrun;
}

static char *demangle_class(const char *mangled)
{
    mangled += *mangled == '*'; /* gcc's mark of a class that is local to its file */
    if (!*mangled || !strchr("123456789NSZ", *mangled))
        return NULL;
    AUTO_FREE char *name = readable_type_name(mangled);
    return name ? short_type_name(name) : NULL;
}

static char *class_of_type_info(const struct mapped_files *files, uint64_t type_info)
{
    uint64_t own_vtable;
    uint64_t name;
    if (!read_constant(files, type_info, &own_vtable) ||
        !read_constant(files, type_info + WORD_SIZE, &name))
        return NULL;
    const struct image_region *region = image_region_at(files->image, own_vtable);
    const struct mapped_file *file =
        region && region->file ? mapped_file_open_at(files, name) : NULL;
    if (!file)
        return NULL;
    struct cursor bytes = mapped_file_bytes(file, name);
    const char *mangled = cursor_string(&bytes);
    return bytes.overrun ? NULL : demangle_class(mangled);
}

static char *class_of_symbol(struct mapped_file *file, uint64_t address)
{
    mapped_file_read_symbols(file);
    const struct symbol *symbol = symbol_table_find(&file->names->variables, address - file->bias);
    if (!symbol || !starts_with(symbol->name, "_ZTV"))
        return NULL;
    const char *mangled = symbol->name + strlen("_ZTV");
    AUTO_FREE char *plain = must_copy_text(mangled, strcspn(mangled, "@."));
    return demangle_class(plain);
}

char *class_of_vtable(const struct mapped_files *files, uint64_t address)
{
    uint64_t offset_to_top;
    uint64_t type_info;
    if (address % WORD_SIZE != 0 ||
        !read_constant(files, address - 2 * WORD_SIZE, &offset_to_top) || offset_to_top != 0 ||
        !read_constant(files, address - WORD_SIZE, &type_info))
        return NULL;
    return type_info ? class_of_type_info(files, type_info)
                     : class_of_symbol(mapped_file_before(files, address - WORD_SIZE),
                                       address - WORD_SIZE);
}
