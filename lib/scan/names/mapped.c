#include "scan/names/mapped.h"

#include "elf/elf_file.h"
#include "elf/loader.h"

#include <fcntl.h>

static void add_file(struct mapped_files *files, const struct image_region *region)
{
    const struct image_file *file = region->file;
    module_id id = modules_intern(&files->modules, file->path, &file->build_id, file->inode);
    struct module *module = files->modules.list.items[id];
    ARRAY_PUSH(&files->list, (struct mapped_file){region->start, file, .module = module,
                                                  .bias = region->start - region->file_offset});
}

void mapped_files_init(struct mapped_files *files, const struct process_image *image,
                       const char *symfs)
{
    *files = (struct mapped_files){.image = image, .modules.symfs = symfs};
    const struct image_region *previous = NULL;
    ARRAY_FOR_EACH(region, &image->regions) {
        if (!region->file)
            continue;
        if (!previous || previous->file != region->file ||
            (region->file_offset == 0 && previous->file_offset > 0))
            add_file(files, region);
        if (region->is_executable && !ARRAY_LAST(&files->list)->code)
            ARRAY_LAST(&files->list)->code = region;
        previous = region;
    }
    ARRAY_FOR_EACH(file, &files->list)
        file->shapes = (struct shapes){.data = &file->debug_data, .next_id = &files->shape_count};
}

void mapped_files_deinit(struct mapped_files *files)
{
    ARRAY_FOR_EACH(file, &files->list) {
        symbol_table_deinit(&file->variables);
        symbol_table_deinit(&file->thread_locals);
        shapes_deinit(&file->shapes);
        debug_data_deinit(&file->debug_data);
        debug_index_deinit(&file->code_index);
    }
    ARRAY_FREE(&files->list);
    modules_deinit(&files->modules);
}

struct mapped_file *mapped_file_before(const struct mapped_files *files, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(&files->list, start, address);
    return count > 0 ? &files->list.items[count - 1] : NULL;
}

struct mapped_file *mapped_file_open_at(const struct mapped_files *files, uint64_t address)
{
    const struct image_region *region = image_region_at(files->image, address);
    struct mapped_file *file = region && region->file ? mapped_file_before(files, address) : NULL;
    return file && mapped_file_open(file) ? file : NULL;
}

/* Goes by the code: a program may also have mapped the same file as plain data, right beside it. */
static bool find_bias(struct mapped_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->module->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            file->code->file_offset < segment.p_offset + segment.p_filesz) {
            file->bias =
                file->code->start - file->code->file_offset - (segment.p_vaddr - segment.p_offset);
            return true;
        }
    }
    return false;
}

bool mapped_file_open(struct mapped_file *file)
{
    if (!file->was_opened && file->code) {
        if (file->module->descriptor < 0 && file->file->descriptor >= 0)
            file->module->descriptor = fcntl(file->file->descriptor, F_DUPFD_CLOEXEC, 0);
        file->is_open = module_open(file->module) && find_bias(file);
    }
    file->was_opened = true;
    return file->is_open;
}

bool mapped_file_read_symbols(struct mapped_file *file)
{
    if (mapped_file_open(file) && !file->has_symbols) {
        symbol_table_init_data(&file->variables, file->module, STT_OBJECT);
        symbol_table_init_data(&file->thread_locals, file->module, STT_TLS);
        file->has_symbols = true;
    }
    return file->is_open;
}

bool mapped_file_read_debug_data(struct mapped_file *file)
{
    if (mapped_file_open(file) && !file->has_debug_data) {
        debug_data_init(&file->debug_data, file->module);
        debug_index_init(&file->code_index, file->module);
        file->has_debug_data = true;
    }
    return file->is_open;
}

struct cursor mapped_file_bytes(const struct mapped_file *file, uint64_t address)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->module->elf, &size);
    uint64_t offset;
    if (!bytes || !elf_address_to_offset(file->module->elf, address - file->bias, &offset) ||
        offset > size)
        return cursor_over("", 0);
    return cursor_over(bytes + offset, size - offset);
}

void mapped_files_report(const struct mapped_files *files, struct warnings *warnings)
{
    const struct mapped_file *first = NULL;
    size_t others = 0;
    ARRAY_FOR_EACH(file, &files->list) {
        if (!file->was_opened || file->is_open || !file->code || file->file->build_id.size == 0)
            continue;
        others += first != NULL;
        first = first ?: file;
    }
    if (!first)
        return;
    AUTO_FREE char *more =
        others ? must_format(" and %zu more file%s", others, plural(others)) : NULL;
    warnings_add(warnings,
                 "cannot find %s (build id %s)%s, so some variables and types have no names; give "
                 "copies with --symfs, or set DEBUGINFOD_URLS",
                 first->module->path, build_id_format(&first->file->build_id).text, more ?: "");
}
