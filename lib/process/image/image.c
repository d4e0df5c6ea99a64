#include "process/image/image.h"

#include "base/io/file.h"

#include <sys/mman.h>

static void free_file(struct image_file *file)
{
    close_pointee(&file->descriptor);
    free(file->path);
    free(file);
}

void image_deinit(struct process_image *image)
{
    ARRAY_FREE_EACH(region, &image->regions, (free(region->label), ARRAY_FREE(&region->extents)));
    ARRAY_FREE_EACH(file, &image->files, free_file(*file));
    ARRAY_FREE_EACH(thread, &image->threads, (free(thread->name), ARRAY_FREE(&thread->registers)));
    ARRAY_FREE(&image->kernel_words);
    /* NOLINTNEXTLINE(*-int-to-ptr) */
    ARRAY_FREE_EACH(own, &image->storage, munmap((void *)own->start, own->end - own->start));
    warnings_deinit(&image->warnings);
    free(image->name);
    *image = (struct process_image){0};
}

const struct image_region *image_region_at(const struct process_image *image, uint64_t address)
{
    size_t before = ARRAY_COUNT_UP_TO(&image->regions, start, address);
    const struct image_region *region = before ? &image->regions.items[before - 1] : NULL;
    return region && address < region->end ? region : NULL;
}

const void *region_bytes(const struct image_region *region, uint64_t address, uint64_t size)
{
    if (!region->bytes || address < region->start)
        return NULL;
    uint64_t end = region->end;
    if (region->rest != REST_ZEROS) {
        size_t before = ARRAY_COUNT_UP_TO(&region->extents, start, address);
        end = before ? region->extents.items[before - 1].end : 0;
    }
    return address < end && size <= end - address ? region->bytes + (address - region->start)
                                                  : NULL;
}

const void *image_bytes(const struct process_image *image, uint64_t address, uint64_t size)
{
    const struct image_region *region = image_region_at(image, address);
    return region ? region_bytes(region, address, size) : NULL;
}

bool image_read(const struct process_image *image, uint64_t address, void *into, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const struct image_region *region = image_region_at(image, address + done);
        part = region ? MIN(size - done, region->end - (address + done)) : 0;
        const void *bytes = region ? region_bytes(region, address + done, part) : NULL;
        if (bytes) {
            memcpy((char *)into + done, bytes, part);
        } else if (region && region->rest == REST_ZEROS) {
            memset((char *)into + done, 0, part);
        } else {
            memset(into, 0, size);
            return false;
        }
    }
    return true;
}

bool image_word(const struct process_image *image, uint64_t address, uint64_t *word)
{
    return image_read(image, address, word, sizeof *word);
}
