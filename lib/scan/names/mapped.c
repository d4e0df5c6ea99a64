#include "scan/names/mapped.h"

#include "elf/elf_file.h"
#include "elf/loader.h"

#include <fcntl.h>

struct name_cache {
    struct modules modules;
    ARRAY(struct file_names *) of_module;
    uint32_t shape_count;
};

struct name_cache *name_cache_create(const char *symfs)
{
    struct name_cache *cache = must_alloc(1, sizeof *cache);
    cache->modules.symfs = symfs;
    return cache;
}

void name_cache_destroy(struct name_cache **place)
{
    struct name_cache *cache = *place;
    if (!cache)
        return;
    ARRAY_FOR_EACH(entry, &cache->of_module) {
        struct file_names *names = *entry;
        symbol_table_deinit(&names->variables);
        symbol_table_deinit(&names->thread_locals);
        shapes_deinit(&names->shapes);
        debug_data_deinit(&names->debug_data);
        debug_index_deinit(&names->code_index);
        free(names);
    }
    ARRAY_FREE(&cache->of_module);
    modules_deinit(&cache->modules);
    free(cache);
}

static void add_file(struct mapped_files *files, const struct image_region *region,
                     struct name_cache *cache)
{
    const struct image_file *file = region->file;
    module_id id = modules_intern(&cache->modules, file->path, &file->build_id, file->inode);
    if (id == cache->of_module.count) {
        struct file_names *names = *ARRAY_PUSH(&cache->of_module, must_alloc(1, sizeof *names));
        names->shapes = (struct shapes){.data = &names->debug_data, .next_id = &cache->shape_count};
    }
    ARRAY_PUSH(&files->list,
               (struct mapped_file){region->start, file, .module = cache->modules.list.items[id],
                                    .names = cache->of_module.items[id],
                                    .bias = region->start - region->file_offset});
}

void mapped_files_init(struct mapped_files *files, const struct process_image *image,
                       struct name_cache *cache)
{
    *files = (struct mapped_files){image, .reader = must_alloc(1, sizeof *files->reader)};
    files->reader->image = image;
    const struct image_region *previous = NULL;
    ARRAY_FOR_EACH(region, &image->regions) {
        if (!region->file)
            continue;
        if (!previous || previous->file != region->file ||
            (region->file_offset == 0 && previous->file_offset > 0))
            add_file(files, region, cache);
        if (region->is_executable && !ARRAY_LAST(&files->list)->code)
            ARRAY_LAST(&files->list)->code = region;
        previous = region;
    }
}

void mapped_files_deinit(struct mapped_files *files)
{
    ARRAY_FREE(&files->list);
    free(files->reader);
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
    if (mapped_file_open(file) && !file->names->has_symbols) {
        symbol_table_init_data(&file->names->variables, file->module, STT_OBJECT);
        symbol_table_init_data(&file->names->thread_locals, file->module, STT_TLS);
        file->names->has_symbols = true;
    }
    return file->is_open;
}

bool mapped_file_read_debug_data(struct mapped_file *file)
{
    if (mapped_file_open(file) && !file->names->has_debug_data) {
        debug_data_init(&file->names->debug_data, file->module);
        debug_index_init(&file->names->code_index, file->module);
        file->names->has_debug_data = true;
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
