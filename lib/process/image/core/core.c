/* The core is mapped for its tables and notes, and its memory is read like a process's. libelf is
 * not used, because it refuses a whole table or segment that is cut short, and those are the cores
 * that need the most care. */
#include "process/image/core/core.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "process/image/copy.h"
#include "process/image/core/modules.h"
#include "process/image/core/notes.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct core {
    struct process_image *image;
    int descriptor;
    const unsigned char *bytes;
    uint64_t size;
    bool has_holes;
    ARRAY(Elf64_Phdr) loads;
    struct core_notes notes;
    uint64_t unclaimed;     /* of the file's size; honest segments do not overlap */
    uint64_t missing_bytes; /* of memory, past the file's end */
    uint64_t bad_segments;
    piece_array pieces;
};

/* As much of that as the file has. */
static struct cursor part_of(const struct core *core, uint64_t offset, uint64_t size)
{
    offset = MIN(offset, core->size);
    return cursor_over(core->bytes + offset, MIN(size, core->size - offset));
}

static struct error *map_core(struct core *core, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return error_from_errno("cannot open it");
    if (fstat(core->descriptor, &status) != 0)
        return error_new("not a regular file; write the core to one first");
    core->image->date =
        (double)status.st_mtim.tv_sec + to_seconds((nanoseconds)status.st_mtim.tv_nsec);
    core->unclaimed = core->size = (uint64_t)status.st_size;
    if (core->size < sizeof(Elf64_Ehdr))
        return error_new("not a core file: it has only %" PRIu64 " bytes", core->size);
    void *bytes = mmap(NULL, core->size, PROT_READ, MAP_PRIVATE, core->descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_from_errno("cannot map it");
    core->bytes = bytes;
    off_t hole = lseek(core->descriptor, 0, SEEK_HOLE);
    core->has_holes = hole >= 0 && hole < status.st_size;
    return NULL;
}

static struct error *read_header(struct core *core, Elf64_Ehdr *header)
{
    memcpy(header, core->bytes, sizeof *header); /* NOLINT(*NonNullParamChecker): it is mapped */
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_new("not a core file; if it is compressed, unpack it first, as "
                         "`coredumpctl dump -o FILE` does");
    if (header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_type != ET_CORE)
        return error_new("a program or a library, not a core file");
    core->image->arch = arch_of_elf_machine(header->e_machine);
    if (!core->image->arch || header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_new("the core of a 32-bit program, or of an unknown processor (machine %u)",
                         header->e_machine);
    if (header->e_phentsize != sizeof(Elf64_Phdr))
        return error_new("damaged: the header at byte 0 gives a segment's entry %u bytes",
                         header->e_phentsize);
    core->image->page_size = ARCH_SMALLEST_PAGE;
    return NULL;
}

/* With very many segments, their number is in the first section's header. */
static uint64_t count_segments(const struct core *core, const Elf64_Ehdr *header)
{
    Elf64_Shdr first;
    struct cursor sections = part_of(core, header->e_shoff, sizeof first);
    cursor_read(&sections, &first, sizeof first);
    return header->e_phnum == PN_XNUM ? first.sh_info : header->e_phnum;
}

static struct error *read_segments(struct core *core, const Elf64_Ehdr *header)
{
    uint64_t table_size = count_segments(core, header) * sizeof(Elf64_Phdr);
    struct cursor table = part_of(core, header->e_phoff, table_size);
    if (cursor_left(&table) < table_size)
        return error_new("cut short at byte %" PRIu64 ", within its table of segments", core->size);
    bool lacks_notes = false;
    for (Elf64_Phdr segment; cursor_left(&table) > 0;) {
        cursor_read(&table, &segment, sizeof segment);
        struct cursor bytes = part_of(core, segment.p_offset, segment.p_filesz);
        if (cursor_left(&bytes) > core->unclaimed) {
            core->bad_segments++;
            continue;
        }
        core->unclaimed -= cursor_left(&bytes);
        if (segment.p_type == PT_LOAD) {
            ARRAY_PUSH(&core->loads, segment);
        } else if (segment.p_type == PT_NOTE) {
            core_read_notes(bytes, core->image, &core->notes);
            lacks_notes |= cursor_left(&bytes) < segment.p_filesz;
        } else {
            core->bad_segments += segment.p_type < PT_LOPROC;
        }
    }
    core->notes.is_damaged |= lacks_notes;
    if (core->image->threads.count > 0)
        return NULL;
    return lacks_notes
               ? error_new("cut short at byte %" PRIu64 ", before the notes that list its threads",
                           core->size)
               : error_new("damaged: its notes list no thread");
}

/* The kernel leaves a hole for a page that was never touched. gcore writes its zeros out. */
static void add_pieces(struct core *core, const struct image_region *region, uint64_t size)
{
    const uint32_t index = (uint32_t)(region - core->image->regions.items);
    const uint64_t offset = region->source_offset;
    for (uint64_t at = 0, end; at < size; at = end) {
        end = size;
        if (core->has_holes && region->rest == REST_ZEROS) {
            off_t data = lseek(core->descriptor, (off_t)(offset + at), SEEK_DATA);
            if (data < 0 && errno == ENXIO)
                return;
            off_t hole = data < 0 ? -1 : lseek(core->descriptor, data, SEEK_HOLE);
            at = data < 0 ? at : align_down((uint64_t)data - offset, PAGE);
            end = hole <= data ? size : MIN(size, align_up((uint64_t)hole - offset, PAGE));
        }
        if (at < end)
            pieces_add(&core->pieces,
                       (struct address_range){region->start + at, region->start + end}, index,
                       PIECE_IS_IN_SOURCE);
    }
}

static void fill_region(struct core *core, struct image_region *region, const Elf64_Phdr *segment)
{
    struct cursor kept = part_of(core, segment->p_offset, segment->p_filesz);
    const uint64_t size = align_down(cursor_left(&kept), PAGE);
    core->missing_bytes = saturating_add(core->missing_bytes, segment->p_filesz - size);
    region->source_offset = segment->p_offset;
    region->rest = REST_ZEROS;
    if (size < segment->p_memsz) {
        bool is_whole = size == segment->p_filesz && (region->file || size == 0);
        region->rest = !is_whole ? REST_MISSING : region->file ? REST_IN_FILE : REST_ZEROS;
        core->bad_segments += !is_whole && size == segment->p_filesz;
    }
    add_pieces(core, region, size);
}

/* If its pointers do not fit, a scan can still count its blocks. */
static struct error *read_memory(struct core *core, const struct record_rules *rules)
{
    struct process_image *image = core->image;
    look_for_allocators(image, &core->pieces, rules);
    CLEANUP(filter_deinit) struct word_filter filter;
    filter_init(&filter, image, NULL, rules);
    const int code = copy_pieces(&(struct copy){image, &filter, .deadline = UINT64_MAX,
                                                .budget = memory_room() / 4 * 3,
                                                .finds_blank_pages = !core->has_holes},
                                 &core->pieces);
    if (code == ENOMEM)
        leave_unread(image, &core->pieces);
    if (add_extents(image, &core->pieces) > 0)
        return error_new("it cannot be read, or was cut short meanwhile");
    ARRAY_FOR_EACH(region, &image->regions) {
        region->resident = ranges_overlap(&region->extents, region->start, region->end);
        image->rss += region->resident;
    }
    return NULL;
}

/* NULL if it makes no sense, or overlaps the one before. */
static struct image_region *add_region(struct core *core, uint64_t start, uint64_t end,
                                       const struct mapped_file *mapped)
{
    struct process_image *image = core->image;
    if (start >= end || (start | end) % ARCH_SMALLEST_PAGE != 0 ||
        (image->regions.count > 0 && start < ARRAY_LAST(&image->regions)->end))
        return NULL;
    bool is_stack =
        core->notes.in_stack && start <= core->notes.in_stack && core->notes.in_stack < end;
    bool is_vdso = core->notes.in_vdso && start == core->notes.in_vdso;
    struct image_region region = {
        .start = start,
        .end = end,
        .is_readable = true,
        .file = mapped ? mapped->file : NULL,
        .file_offset = mapped ? mapped->offset + (start - mapped->start) : 0,
        .label = must_strdup(is_stack  ? "[stack]"
                             : is_vdso ? "[vdso]"
                                       : ""),
        .rest = REST_IN_FILE,
    };
    return ARRAY_PUSH(&image->regions, region);
}

static void add_load(struct core *core, const Elf64_Phdr *segment)
{
    uint64_t start = segment->p_vaddr;
    size_t before = ARRAY_COUNT_UP_TO(&core->notes.mapped, start, start);
    const struct mapped_file *mapped = before ? &core->notes.mapped.items[before - 1] : NULL;
    struct image_region *region = segment->p_filesz > segment->p_memsz
                                      ? NULL
                                      : add_region(core, start, start + segment->p_memsz,
                                                   mapped && start < mapped->end ? mapped : NULL);
    if (!region) {
        core->bad_segments++;
        return;
    }
    region->is_readable = segment->p_flags & PF_R;
    region->is_writable = segment->p_flags & PF_W;
    region->is_executable = segment->p_flags & PF_X;
    fill_region(core, region, segment);
}

static int compare_loads(const void *left, const void *right)
{
    return COMPARE(((const Elf64_Phdr *)left)->p_vaddr, ((const Elf64_Phdr *)right)->p_vaddr);
}

static int compare_mapped(const void *left, const void *right)
{
    return COMPARE(((const struct mapped_file *)left)->start,
                   ((const struct mapped_file *)right)->start);
}

/* gcore writes no segment for a file's mapping that was never written to. */
static void add_regions(struct core *core)
{
    ARRAY_SORT(&core->loads, compare_loads);
    ARRAY_SORT(&core->notes.mapped, compare_mapped);
    size_t next = 0;
    ARRAY_FOR_EACH(mapped, &core->notes.mapped) {
        for (; next < core->loads.count && core->loads.items[next].p_vaddr <= mapped->start; next++)
            add_load(core, &core->loads.items[next]);
        if (next == core->loads.count || mapped->end <= core->loads.items[next].p_vaddr)
            add_region(core, mapped->start, mapped->end, mapped);
    }
    for (; next < core->loads.count; next++)
        add_load(core, &core->loads.items[next]);
}

static bool has_threads_memory(const struct process_image *image)
{
    ARRAY_FOR_EACH(thread, &image->threads) {
        const struct image_region *region = image_region_at(image, thread->thread_pointer);
        if (thread->thread_pointer && !(region && region->extents.count > 0))
            return false;
    }
    return true;
}

static void report_damage(const struct core *core)
{
    struct warnings *warnings = &core->image->warnings;
    const char *effect = "so no block is proven lost";
    if (core->missing_bytes > 0)
        warnings_add(warnings,
                     "the core is cut short at byte %" PRIu64 " and lacks %s of memory, %s; "
                     "check `ulimit -c` and the free space where it was written",
                     core->size, format_bytes((double)core->missing_bytes).text, effect);
    if (core->bad_segments > 0)
        warnings_add(warnings, "the core is damaged in %s of its segments, %s",
                     format_count(core->bad_segments).text, effect);
    if (core->notes.is_damaged)
        warnings_add(warnings,
                     "the core's notes are damaged or cut short, and threads may be missing, %s",
                     effect);
    if (warnings->messages.count == 0 && !has_threads_memory(core->image))
        warnings_add(
            warnings,
            "the core lacks the private memory of a thread, %s; check /proc/PID/coredump_filter",
            effect);
    core->image->is_partial = warnings->messages.count > 0;
}

static struct error *read_core(struct core *core, const char *path,
                               const struct record_rules *rules)
{
    struct process_image *image = core->image;
    Elf64_Ehdr header;
    TRY(map_core(core, path));
    TRY(read_header(core, &header));
    TRY(read_segments(core, &header));
    add_regions(core);
    TRY(read_memory(core, rules));
    core_identify_modules(image);
    report_damage(core);
    image->name = image->name ?: must_strdup("");
    ARRAY_FOR_EACH(thread, &image->threads)
        thread->name = must_strdup(image->name);
    return NULL;
}

struct error *image_of_core(const char *path, const struct record_rules *rules,
                            struct process_image *image)
{
    *image = (struct process_image){.snapshot = SNAPSHOT_CORE, .source = open_regular_file(path)};
    struct core core = {.image = image, .descriptor = image->source};
    struct error *error = read_core(&core, path, rules);
    if (core.bytes)
        munmap((void *)core.bytes, core.size);
    ARRAY_FREE(&core.pieces);
    ARRAY_FREE(&core.loads);
    ARRAY_FREE(&core.notes.mapped);
    if (error)
        image_deinit(image);
    return error_wrap(error, "%s", path);
}
