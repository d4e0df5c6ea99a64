#include "process/image/live/forked.h"

#include "process/proc.h"
#include "process/readings.h"

#define MOST_FORKS 3

struct fork_work {
    struct taking *taking;
    struct forking *forking;
    int32_t child;
    range_array mappings; /* that the process had at that instant */
    nanoseconds time;
};

static struct error *list_mappings(int32_t tid, range_array *mappings)
{
    CLEANUP(proc_maps_deinit) struct proc_maps maps;
    TRY(proc_read_maps(tid, &maps));
    ARRAY_FOR_EACH(mapping, &maps.mappings)
        ARRAY_PUSH(mappings, (struct address_range){mapping->start, mapping->end});
    ranges_merge(mappings);
    return NULL;
}

static struct error *fork_held_process(struct hold *hold, void *context)
{
    struct fork_work *work = context;
    struct taking *taking = work->taking;
    work->time = date_image(taking);
    TRY(read_held_threads_of(taking, hold));
    read_kernels_part(taking);
    TRY(list_mappings(taking->survey.tid, &work->mappings));
    TRY(explain_failure(taking, survey_unforked(&taking->survey, taking->image)));
    TRY(copy_surveyed(taking, &work->mappings, KNOWN_PARTS_STAY));
    /* Last, so that the child lives no longer than it must. */
    TRY(taking->request.options.forker->fork(work->forking, &work->child));
    taking->unheld_because = hold->unheld_because
                                 ?: hold_has_lasted(hold, time_now()) ? NULL
                                                                      : THREAD_WOKE;
    if (!taking->unheld_because)
        tell_time(taking, work->time);
    return NULL;
}

static int compare_regions(const void *left, const void *right)
{
    return COMPARE(((const struct image_region *)left)->start,
                   ((const struct image_region *)right)->start);
}

/* A child maps a file's pages only as it uses them, so the parent says what is resident. */
static void take_parents_regions(struct process_image *image, struct process_image *parent)
{
    ARRAY_KEEP_IF(region, &image->regions, !region->is_unforked || (free(region->label), false));
    AUTO_FREE range_array forked = {0};
    ARRAY_FOR_EACH(region, &image->regions) {
        const struct image_region *own = image_region_at(parent, region->start);
        if (region->file && own && own->file == region->file)
            region->resident =
                MAX(region->resident, MIN(own->resident, region->end - region->start));
        ARRAY_PUSH(&forked, (struct address_range){region->start, region->end});
    }
    ARRAY_FOR_EACH(region, &parent->regions) {
        if (ranges_overlap(&forked, region->start, region->end) > 0 ||
            !(region->is_unforked || region->rest == REST_DEVICE || region->is_shared))
            continue;
        ARRAY_PUSH(&image->regions, *region);
        *region = (struct image_region){0};
    }
    ARRAY_SORT(&image->regions, compare_regions);
    image->rss = 0;
    ARRAY_FOR_EACH(region, &image->regions)
        image->rss += region->resident;
    image->charge = parent->charge;
}

/* Such a region was mapped between the rehearsal and the pause, and neither has it. */
static bool lacks_a_mapping(const struct process_image *image, const range_array *mappings)
{
    AUTO_FREE range_array regions = image_mappings(image);
    return !ranges_cover(&regions, mappings);
}

static struct error *read_child(struct taking *taking, const struct fork_work *work)
{
    struct process_image *image = taking->image;
    CLEANUP(image_deinit)
    struct process_image parent = {.charge = image->charge, .source = image->source};
    memcpy(&parent.regions, &image->regions, sizeof parent.regions);
    memset(&image->regions, 0, sizeof image->regions);
    image->source = -1;

    struct taking child = *taking;
    child.survey = (struct survey){work->child, UINT64_MAX, .omits_unforked = true};
    struct error *error = explain_failure(taking, survey_memory(&child.survey, image))
                              ?: copy_surveyed(&child, &work->mappings, KNOWN_PARTS_STAY);
    survey_deinit(&child.survey);
    taking->sieved = child.sieved;
    TRY(error);
    taking->unread_bytes = child.unread_bytes;
    taking->survey.swapped_bytes = MAX(taking->survey.swapped_bytes, child.survey.swapped_bytes);
    take_parents_regions(image, &parent);
    image_take_source(image, parent.source);
    parent.source = -1;
    if (lacks_a_mapping(image, &work->mappings))
        taking->unheld_because = "it had just mapped memory that a fork does not keep still";
    return NULL;
}

/* An inexact one is read only if it is the last. */
static struct error *fork_once(struct taking *taking, bool is_last)
{
    const struct snapshot_options *options = &taking->request.options;
    struct fork_work work = {.taking = taking};
    int32_t thread;
    TRY(rehearse(taking, SNAPSHOT_FORK));
    image_drop_parts(taking->image);
    taking->unread_bytes = 0;
    TRY(options->forker->begin(taking->image->pid, options->max_pause, &work.forking, &thread));
    note_own_fork();
    struct error *error = hold_process(taking, thread, fork_held_process, &work);
    if (!error && (is_last || !taking->unheld_because))
        error = read_child(taking, &work);
    if (is_last)
        tell_time(taking, work.time);
    ARRAY_FREE(&work.mappings);
    error = error_first(options->forker->end(work.forking), error);
    note_own_fork();
    return error;
}

struct error *take_from_fork(struct taking *taking)
{
    /* The child is ended by one of our threads, which Ctrl-Z would suspend. */
    CLEANUP(restore_signal_mask) sigset_t mask = defer_suspension();
    for (int forks = 1;; forks++) {
        TRY(fork_once(taking, forks == MOST_FORKS));
        if (forks == MOST_FORKS || !taking->unheld_because)
            return NULL;
    }
}
