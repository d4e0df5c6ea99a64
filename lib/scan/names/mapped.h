/* The files that an image has mapped, for the names in them. A file is opened when it is first
 * asked about, and its symbols and DWARF are read only if they are needed. */
#pragma once

#include "process/image/reader.h"
#include "scan/names/cache.h"
#include "scan/names/dwarf/shapes.h"
#include "symbols/debug_index.h"
#include "symbols/symbol_table.h"

/* What has been read of one file. */
struct file_names {
    bool has_symbols, has_debug_data;
    struct symbol_table variables, thread_locals;
    struct debug_data debug_data;
    struct debug_index code_index;
    struct shapes shapes;
};

/* One file at one place. */
struct mapped_file {
    uint64_t start;
    const struct image_file *file;
    const struct image_region *code; /* its first executable region, or NULL */
    struct module *module;
    struct file_names *names;
    uint64_t bias; /* the process's addresses less the file's own; right once it is opened */
    bool was_opened, is_open;
};

struct mapped_files {
    const struct process_image *image;
    struct word_reader *reader;
    ARRAY(struct mapped_file) list; /* sorted */
};

void mapped_files_init(struct mapped_files *files, const struct process_image *image,
                       struct name_cache *cache);
void mapped_files_deinit(struct mapped_files *files);

/* The last that starts at or before the address, which may be in its bss; or NULL. */
struct mapped_file *mapped_file_before(const struct mapped_files *files, uint64_t address);
/* The one that is mapped at the address, if it can be opened; else NULL. */
struct mapped_file *mapped_file_open_at(const struct mapped_files *files, uint64_t address);

/* Each opens the file, and returns whether that worked. The latter two fill in its names. */
bool mapped_file_open(struct mapped_file *file);
bool mapped_file_read_symbols(struct mapped_file *file);
bool mapped_file_read_debug_data(struct mapped_file *file);

/* What the file itself has from an address of the process on. It never holds a secret. */
struct cursor mapped_file_bytes(const struct mapped_file *file, uint64_t address);

/* Of programs and libraries that were needed and could not be had. */
void mapped_files_report(const struct mapped_files *files, struct warnings *warnings);
