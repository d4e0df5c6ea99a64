#include "process/image/live/survey.h"

#include "base/io/file.h"
#include "base/text.h"
#include "process/image/live/shared_file.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>

#define LARGE_SHARED (16 * MIB)

/* What smaps adds to a line of maps. */
struct usage {
    uint64_t written; /* resident, and no file's */
    uint64_t swapped;
    uint64_t share; /* of all those pages, where others have them too */
    bool may_write; /* it can have been writable, whatever it is now */
};

struct listing {
    struct process_image *image;
    ARRAY(struct usage) usages; /* one for each region */
};

static void add_region(struct listing *listing, const struct proc_mapping *mapping)
{
    struct process_image *image = listing->image;
    /* The kernel repeats itself if mappings change between two reads. */
    uint64_t start =
        MAX(mapping->start, image->regions.count ? ARRAY_LAST(&image->regions)->end : 0);
    bool is_file = mapping->inode != 0 || mapping->path[0] == '/';
    bool is_kernels = !is_file && starts_with(mapping->path, "[v"); /* vdso, vvar, vsyscall */
    struct image_region region = {
        .start = start,
        .end = MAX(start, mapping->end),
        .is_readable = span_find(mapping->permissions, "r"),
        .is_writable = span_find(mapping->permissions, "w"),
        .is_executable = mapping->is_executable,
        .is_shared = span_find(mapping->permissions, "s"),
        .file = is_file ? image_intern_file(image, mapping->path, mapping->inode) : NULL,
        .file_offset = mapping->file_offset,
        .source_offset = start,
        .label = must_strdup(is_file ? "" : mapping->path),
        .rest = is_kernels ? REST_DEVICE
                : is_file  ? REST_IN_FILE
                           : REST_ZEROS,
    };
    /* An old way to ask for anonymous memory. */
    if (!region.is_shared && strcmp(mapping->path, "/dev/zero") == 0)
        region.rest = REST_ZEROS;
    ARRAY_PUSH(&image->regions, region);
    ARRAY_PUSH(&listing->usages, (struct usage){0});
}

static bool is_device(const struct image_region *region, const char *flags)
{
    /* An io_uring's queues are plain memory, and hold the pointers of its latest requests. */
    bool is_ring = region->file && strcmp(region->file->path, "anon_inode:[io_uring]") == 0;
    return strstr(flags, " io") || strstr(flags, " pf") || (strstr(flags, " mm") && !is_ring);
}

static void take_line(void *context, const char *line)
{
    struct listing *listing = context;
    struct proc_mapping mapping;
    bool is_field = line[0] >= 'A' && line[0] <= 'Z';
    if (!is_field && proc_parse_mapping(line, &mapping))
        add_region(listing, &mapping);
    if (!is_field || listing->usages.count == 0)
        return;

    struct image_region *region = ARRAY_LAST(&listing->image->regions);
    struct usage *usage = ARRAY_LAST(&listing->usages);
    if (starts_with(line, "Rss:")) {
        region->resident += proc_find_number(line, "Rss");
    } else if (starts_with(line, "Anonymous:")) {
        usage->written += proc_find_number(line, "Anonymous");
    } else if (starts_with(line, "Pss:") || starts_with(line, "SwapPss:")) {
        usage->share += proc_find_number(line, "Pss") + proc_find_number(line, "SwapPss");
    } else if (starts_with(line, "Swap:")) {
        usage->swapped = proc_find_number(line, "Swap");
    } else if (strstr(line, "_Hugetlb:")) { /* in none of the above */
        uint64_t size =
            proc_find_number(line, "Shared_Hugetlb") + proc_find_number(line, "Private_Hugetlb");
        region->resident += size;
        usage->written += size;
        usage->share += proc_find_number(line, "Private_Hugetlb");
    } else if (starts_with(line, "VmFlags:")) {
        region->rest = is_device(region, line) ? REST_DEVICE : region->rest;
        usage->may_write = strstr(line, " mw");
        region->is_unforked = region->is_shared || strstr(line, " dc") || strstr(line, " wf");
    }
}

/* Whether to look for its pages. It also notes what will be missing. */
static bool choose_shared(struct survey *survey, struct image_region *region, int *file)
{
    const uint64_t absent =
        region->end - region->start - MIN(region->resident, region->end - region->start);
    uint64_t stored = 0;
    if (absent > 0 && region->rest == REST_IN_FILE && region->file->path[0] == '/' &&
        !starts_with(region->file->path, "/[aio]")) {
        *file = open_shared_file(survey->tid, region, &stored);
        survey->unopened_bytes += *file < 0 ? absent : 0;
    }
    stored = MAX(stored, region->resident);
    if (stored < LARGE_SHARED)
        return stored > 0 || region->end - region->start < LARGE_SHARED;
    survey->shared_bytes += stored;
    if (survey->omits_shared)
        region->rest = REST_MISSING;
    return !survey->omits_shared;
}

static bool choose(struct survey *survey, struct image_region *region, struct usage usage,
                   int *file)
{
    region->is_unforked &= region->rest != REST_DEVICE && (!region->is_shared || usage.may_write);
    if (region->rest == REST_DEVICE || (region->is_shared && !usage.may_write) ||
        (region->is_unforked && survey->omits_unforked))
        return false;
    survey->swapped_bytes += usage.swapped;
    if (usage.swapped > 0)
        region->rest = REST_MISSING;
    if (region->is_shared)
        return choose_shared(survey, region, file);
    /* smaps may not count a page that is being moved, so only a region too large to search is
     * taken at its word. */
    return region->end - region->start < LARGE_SHARED || usage.written > 0;
}

static void add_to_totals(struct process_image *image, const struct image_region *region,
                          struct usage usage)
{
    image->rss += region->resident;
    image->charge.whole[region_class(region)] += region->resident + usage.swapped;
    image->charge.share[region_class(region)] += usage.share;
}

void survey_deinit(struct survey *survey)
{
    ARRAY_FREE(&survey->pieces);
    ARRAY_FREE(&survey->chosen);
    ARRAY_FREE_EACH(file, &survey->files, close_pointee(file));
}

static int find_pieces(struct survey *survey, const struct process_image *image, bool only_unforked)
{
    AUTO_CLOSE int descriptor = proc_open(survey->tid, "pagemap");
    if (descriptor < 0)
        return errno;
    struct pagemap pagemap = {descriptor, image->page_size, survey->deadline, false};
    survey->pieces.count = survey->bytes = 0;
    ARRAY_FOR_EACH(index, &survey->chosen) {
        const struct image_region *region = &image->regions.items[*index];
        if (only_unforked && !region->is_unforked)
            continue;
        const size_t first = survey->pieces.count;
        const int code = pagemap_add_pieces(&pagemap, region, *index, &survey->pieces);
        if (code)
            return code;
        if (survey->files.items[*index] >= 0)
            add_pieces_of_file(survey->files.items[*index], image, *index, first, &survey->pieces);
    }
    ARRAY_FOR_EACH(piece, &survey->pieces)
        survey->bytes += piece->size;
    return 0;
}

int survey_memory(struct survey *survey, struct process_image *image)
{
    image_drop_regions(image);
    survey_deinit(survey);
    survey->swapped_bytes = survey->shared_bytes = survey->unopened_bytes = 0;
    image->rss = 0;
    image->charge = (struct charge){0};
    image_take_source(image, proc_open(survey->tid, "mem"));
    if (image->source < 0)
        return errno;

    struct listing listing = {.image = image};
    AUTO_FREE char *path = must_format("/proc/%d/smaps", survey->tid);
    const int code = proc_read_lines(AT_FDCWD, path, take_line, &listing);
    for (uint32_t i = 0; i < listing.usages.count && code == 0; i++) {
        struct image_region *region = &image->regions.items[i];
        add_to_totals(image, region, listing.usages.items[i]);
        if (choose(survey, region, listing.usages.items[i], ARRAY_PUSH(&survey->files, -1)))
            ARRAY_PUSH(&survey->chosen, i);
    }
    ARRAY_FREE(&listing.usages);
    return code ?: image->regions.count == 0 ? ESRCH : find_pieces(survey, image, false);
}

int survey_unforked(struct survey *survey, const struct process_image *image)
{
    return find_pieces(survey, image, true);
}
