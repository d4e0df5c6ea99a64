#include "elf/debug_file.h"

#include "base/array.h"
#include "base/io/parallel.h"
#include "base/io/room.h"
#include "elf/elf_file.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only for a real file does libdw find split DWARF beside it, whose skeletons are small. */
#define SMALLEST_WORTHWHILE (256 * KIB)
#define SHARE_OF_ROOM 16 /* that a file may take before it is needed */

struct packed_section {
    uint64_t size;                /* when inflated */
    uint64_t place, header_place; /* in the image */
    struct cursor packed;
};

struct inflation {
    unsigned char *image;
    uint64_t size;
    ARRAY(struct packed_section) sections;
    atomic_size_t next; /* the first of those that nobody has taken */
    bool has_thread;
    pthread_t thread;
};

static int compare_largest_first(const void *left, const void *right)
{
    return COMPARE(((const struct packed_section *)right)->size,
                   ((const struct packed_section *)left)->size);
}

/* Gives each a place after the file's end. */
static void list_sections(struct inflation *inflation, Elf *elf, struct cursor file)
{
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr stored;
        GElf_Chdr packing;
        if (!gelf_getshdr(section, &stored) || !gelf_getchdr(section, &packing) ||
            packing.ch_type != ELFCOMPRESS_ZLIB || packing.ch_size > UINT32_MAX)
            continue;
        const uint64_t header_place = header->e_shoff + elf_ndxscn(section) * sizeof stored;
        struct cursor rest = file;
        cursor_skip(&rest, stored.sh_offset);
        struct cursor packed = cursor_slice(&rest, stored.sh_size);
        cursor_skip(&packed, sizeof packing);
        if (rest.overrun || packed.overrun || header_place > cursor_left(&file) - sizeof stored)
            continue;
        ARRAY_PUSH(&inflation->sections,
                   (struct packed_section){packing.ch_size, inflation->size, header_place, packed});
        inflation->size = align_up(inflation->size + packing.ch_size, 16);
    }
    ARRAY_SORT(&inflation->sections, compare_largest_first);
}

/* A damaged one stays as it is, for libdw to refuse. */
static void inflate_section(const struct inflation *inflation, const struct packed_section *section)
{
    struct libdeflate_decompressor *inflater = must_exist(libdeflate_alloc_decompressor());
    if (libdeflate_zlib_decompress(inflater, section->packed.at, cursor_left(&section->packed),
                                   inflation->image + section->place, section->size,
                                   NULL) == LIBDEFLATE_SUCCESS) {
        Elf64_Shdr header;
        memcpy(&header, inflation->image + section->header_place, sizeof header);
        header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        header.sh_offset = section->place;
        header.sh_size = section->size;
        memcpy(inflation->image + section->header_place, &header, sizeof header);
    }
    libdeflate_free_decompressor(inflater);
}

static void inflate_next_sections(void *context, size_t core)
{
    (void)core;
    struct inflation *inflation = context;
    for (size_t i; (i = inflation->next++) < inflation->sections.count;)
        inflate_section(inflation, &inflation->sections.items[i]);
}

static void *inflate_on_own_thread(void *inflation)
{
    inflate_next_sections(inflation, 0);
    return NULL;
}

/* It drops the sections that nobody has taken. */
static void end_inflation(struct debug_file *file)
{
    AUTO_FREE struct inflation *inflation = file->inflation;
    file->inflation = NULL;
    if (!inflation)
        return;
    inflation->next = inflation->sections.count;
    if (inflation->has_thread)
        pthread_join(inflation->thread, NULL);
    ARRAY_FREE(&inflation->sections);
}

static bool map_image(struct debug_file *file, size_t file_size, size_t size)
{
    const int access = PROT_READ | PROT_WRITE, private = MAP_PRIVATE | MAP_NORESERVE;
    void *image = mmap(NULL, size, access, private | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return false;
    file->image = image;
    file->image_size = size;
    madvise(image, size, MADV_HUGEPAGE);
    return mmap(image, file_size, access, private | MAP_FIXED, file->descriptor, 0) != MAP_FAILED;
}

static void open_file(struct debug_file *file)
{
    if (!file->path || file->elf)
        return;
    file->elf = elf_open(file->descriptor);
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    GElf_Chdr info;
    if (!bytes || !gelf_getchdr(elf_find_section(file->elf, ".debug_info"), &info) ||
        info.ch_size < SMALLEST_WORTHWHILE)
        return;
    struct inflation *inflation = file->inflation = must_alloc(1, sizeof *inflation);
    inflation->size = align_up(size, HUGE_PAGE);
    list_sections(inflation, file->elf, cursor_over(bytes, size));
    if (map_image(file, size, align_up(inflation->size, HUGE_PAGE)))
        inflation->image = file->image;
    else
        end_inflation(file);
}

void debug_file_inflate_ahead(struct debug_file *file)
{
    open_file(file);
    struct inflation *inflation = file->inflation;
    if (inflation && inflation->size < memory_room() / SHARE_OF_ROOM)
        inflation->has_thread =
            start_thread_without_signals(&inflation->thread, inflate_on_own_thread, inflation);
}

Dwarf *debug_file_dwarf(struct debug_file *file)
{
    open_file(file);
    if (file->inflation) {
        run_in_parallel(file->inflation->sections.count, inflate_next_sections, file->inflation);
        end_inflation(file);
        elf_end(file->elf);
        file->elf = elf_memory((char *)file->image, file->image_size);
    }
    if (file->elf && !file->was_read)
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    file->was_read = true;
    return file->dwarf;
}

void debug_file_deinit(struct debug_file *file)
{
    end_inflation(file);
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->image)
        munmap(file->image, file->image_size);
    if (file->path)
        close(file->descriptor);
    free(file->path);
}
