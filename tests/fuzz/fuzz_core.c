/* A core file. Whatever image comes of it must keep the promises of image.h. */
#include "fuzz.h"

#include "process/image/reader.h"
#include "scan/result/scan.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Returns how many bytes its extents have. */
static uint64_t check_region(const struct process_image *image, const struct image_region *region)
{
    require(region->start < region->end && region->label);
    require(image_region_at(image, region->start) == region);
    require(region->rest != REST_MISSING || image->is_partial);

    uint64_t bytes = 0;
    uint64_t word;
    ARRAY_FOR_EACH(extent, &region->extents) {
        require(extent == region->extents.items ? extent->start >= region->start
                                                : extent->start > extent[-1].end);
        require(extent->start < extent->end && extent->end <= region->end);
        require((extent->start | extent->end) % PAGE == 0);
        require(image_read(image, extent->start, &word, sizeof word));
        require(image_read(image, extent->end - sizeof word, &word, sizeof word));
        bytes += extent->end - extent->start;
    }
    require(image_read(image, region->end - sizeof word, &word, sizeof word) ||
            region->rest != REST_ZEROS);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(image_deinit) struct process_image image;
    struct error *error = read_heap_core(fuzz_file(data, size), &image);
    if (error) {
        require(image.regions.count == 0);
        error_free(error);
        return 0;
    }
    uint64_t bytes = 0;
    ARRAY_FOR_EACH(region, &image.regions) {
        require(region == image.regions.items || region->start >= region[-1].end);
        bytes += check_region(&image, region);
    }
    require(bytes == image.rss && bytes <= size);
    require(image.name && image.threads.count > 0);
    require(!image.is_partial || image.warnings.messages.count > 0);
    return 0;
}
