#include "process/image/image.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/text.h"

#include <elf.h>
#include <inttypes.h>
#include <unistd.h>

#define MANY_PARTS 512 /* fewer are not worth the time that it takes to return their memory */

static void free_file(struct image_file *file)
{
    close_pointee(&file->descriptor);
    free(file->path);
    free(file);
}

void image_drop_threads(struct process_image *image)
{
    ARRAY_FREE_EACH(thread, &image->threads, (free(thread->name), ARRAY_FREE(&thread->registers)));
}

void image_add_kernel_word(struct process_image *image, uint64_t value, const char *keeper)
{
    if (value != 0)
        ARRAY_PUSH(&image->kernel_words, (struct kernel_word){value, keeper});
}

void image_add_unread_words(struct process_image *image, uint64_t count, const char *cause)
{
    if (count > 0)
        ARRAY_PUSH(&image->unread_words, (struct unread_words){MIN(count, ANY_NUMBER), cause});
}

void image_drop_regions(struct process_image *image)
{
    ARRAY_FREE_EACH(region, &image->regions, (free(region->label), ARRAY_FREE(&region->extents)));
}

void image_drop_parts(struct process_image *image)
{
    const bool had_many = image->parts.count > MANY_PARTS;
    ARRAY_FREE_EACH(part, &image->parts, part_release(part));
    if (had_many)
        return_free_memory();
}

void image_take_source(struct process_image *image, int descriptor)
{
    if (image->source > 0)
        close(image->source);
    image->source = descriptor;
}

void image_deinit(struct process_image *image)
{
    image_drop_regions(image);
    image_drop_parts(image);
    image_take_source(image, -1);
    ARRAY_FREE_EACH(file, &image->files, free_file(*file));
    image_drop_threads(image);
    ARRAY_FREE(&image->sightings);
    ARRAY_FREE(&image->kernel_words);
    ARRAY_FREE(&image->unread_words);
    warnings_deinit(&image->warnings);
    string_set_deinit(&image->file_keys);
    free(image->name);
    *image = (struct process_image){0};
}

struct image_file *image_intern_file(struct process_image *image, const char *path, uint64_t inode)
{
    AUTO_FREE char *key = must_format("%" PRIu64 " %s", inode, path);
    uint32_t index = string_set_intern(&image->file_keys, key, strlen(key));
    if (index == image->files.count) {
        struct image_file *file = must_alloc(1, sizeof *file);
        *file = (struct image_file){.path = must_strdup(path), .inode = inode, .descriptor = -1};
        ARRAY_PUSH(&image->files, file);
    }
    return image->files.items[index];
}

enum memory_class region_class(const struct image_region *region)
{
    static const char *const shared[] = {"/dev/zero*",      "/dev/shm/*",      "/SYSV*", "/memfd:*",
                                         "/anon_hugepage*", "\\[anon_shmem:*", NULL};
    if (!region->file || (!region->is_shared && region->rest == REST_ZEROS))
        return MEMORY_ANONYMOUS;
    return matches_any(region->file->path, shared) ? MEMORY_SHARED : MEMORY_FILES;
}

bool region_may_be_bss(const struct process_image *image, const struct image_region *region)
{
    return !region->file && region > image->regions.items && region[-1].file &&
           region[-1].is_writable && region[-1].end == region->start;
}

static void take_register(struct register_place place, unsigned note, struct cursor set,
                          uint64_t *value)
{
    if (place.note == note && note != 0)
        *value = cursor_u64_at(set, place.word * sizeof(uint64_t));
}

void thread_add_registers(struct image_thread *thread, const struct arch *arch, unsigned note,
                          struct cursor set)
{
    const struct thread_state *state = &arch->thread_state;
    take_register(state->stack_pointer, note, set, &thread->stack_pointer);
    take_register(state->frame_pointer, note, set, &thread->frame_pointer);
    take_register(state->instruction_pointer, note, set, &thread->instruction_pointer);
    take_register(state->link_register, note, set, &thread->link_register);
    take_register(state->thread_pointer, note, set, &thread->thread_pointer);
    take_register(state->system_call, note, set, &thread->system_call);
    for (size_t i = 0; i < COUNT_OF(state->notes); i++) {
        while (state->notes[i] == note && cursor_left(&set) > 0) {
            uint64_t word = cursor_u64(&set);
            if (word)
                ARRAY_PUSH(&thread->registers, word);
        }
    }
}

void thread_check_system_call(struct image_thread *thread, const struct arch *arch, uint64_t code)
{
    const uint32_t call = arch->thread_state.system_call_instruction;
    if (call != 0 && (uint32_t)code != call && code >> 32 != call)
        thread->system_call = UINT64_MAX;
}

uint64_t auxv_value(struct cursor auxv, uint64_t wanted)
{
    for (uint64_t type; (type = cursor_u64(&auxv)) != AT_NULL;) {
        uint64_t value = cursor_u64(&auxv);
        if (type == wanted)
            return value;
    }
    return 0;
}

void image_take_auxv(struct process_image *image, struct cursor auxv)
{
    image->program_entry = auxv_value(auxv, AT_ENTRY);
    image->loader_base = auxv_value(auxv, AT_BASE);
    uint64_t size = auxv_value(auxv, AT_PAGESZ);
    if (is_page_size(size))
        image->page_size = size;
}

void image_share_parts(struct process_image *image, const struct process_image *other)
{
    ARRAY_FOR_EACH(part, &image->parts) {
        const size_t before = ARRAY_COUNT_UP_TO(&other->parts, start, part->start);
        if (before > 0)
            part_share(part, &other->parts.items[before - 1]);
    }
}

void image_release_parts(struct process_image *image, uint64_t start, uint64_t end)
{
    ARRAY_FOR_EACH(part, &image->parts)
        if (!part->is_lasting && start <= part->start && part->start + part->size <= end)
            part_release(part);
    return_free_memory();
}

uint64_t image_releasable_bytes(const struct process_image *image)
{
    uint64_t bytes = 0;
    ARRAY_FOR_EACH(part, &image->parts)
        bytes +=
            !part->is_lasting && part->bytes && part->bytes->users == 1 ? part->bytes->size : 0;
    return bytes;
}

range_array image_mappings(const struct process_image *image)
{
    range_array mappings = {0};
    ARRAY_FOR_EACH(region, &image->regions)
        ARRAY_PUSH(&mappings, (struct address_range){region->start, region->end});
    return mappings;
}

const struct image_region *image_region_at(const struct process_image *image, uint64_t address)
{
    size_t before = ARRAY_COUNT_UP_TO(&image->regions, start, address);
    const struct image_region *region = before ? &image->regions.items[before - 1] : NULL;
    return region && address < region->end ? region : NULL;
}

bool image_read_source(const struct process_image *image, uint64_t address, void *into, size_t size)
{
    const struct image_region *region = image_region_at(image, address);
    return region && region->rest != REST_DEVICE && size <= region->end - address &&
           image->source > 0 &&
           pread(image->source, into, size,
                 (off_t)(region->source_offset + address - region->start)) == (ssize_t)size;
}
