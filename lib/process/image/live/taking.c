#include "process/image/live/taking.h"

#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "elf/elf_file.h"
#include "process/image/live/kernel_words.h"
#include "process/image/live/threads.h"
#include "process/proc.h"

#include <errno.h>
#include <unistd.h>

#define PAUSE_FOR_THREAD (MILLISECOND / 8) /* to stop it, read its registers and let it go */
#define PAUSE_FOR_DESCRIPTOR (MILLISECOND / 200)
#define PAUSE_FOR_FORKED_MIB (MILLISECOND / 64)
#define WORTH_READING_AHEAD (40 * MILLISECOND)
#define MOST_SAVED 3 /* by that, a pause becomes no more than so many times shorter */
#define ROOM_TO_GROW (4096 * MIB)
#define SPARE_MEMORY (8 * MIB)
#define LARGEST_WHOLE (256 * MIB)

struct error *refuse_image(enum image_refusal code, struct error *error)
{
    error->code = code;
    return error;
}

struct error *explain_failure(const struct taking *taking, int code)
{
    int32_t pid = taking->image->pid;
    errno = code;
    switch (code) {
    case 0:
        return NULL;
    case ENOENT:
    case ESRCH:
        return refuse_image(IMAGE_PROCESS_GONE,
                            error_new("process %d has no memory of its own: it has exited, or is a "
                                      "kernel thread",
                                      pid));
    case EACCES:
    case EPERM:
        return refuse_image(
            IMAGE_CANNOT_HOLD,
            error_new("process %d is not yours to inspect; run perf-leak with sudo, and "
                      "in a container with CAP_SYS_PTRACE",
                      pid));
    case ETIME:
        return refuse_image(
            IMAGE_PAUSE_TOO_LONG,
            error_new("process %d could not be copied in the %s that --max-pause allows, "
                      "and runs on; allow more",
                      pid, format_duration(taking->request.options.max_pause).text));
    case ENOMEM:
        return refuse_image(
            IMAGE_NO_MEMORY,
            error_new("the pointers of process %d take more than the %s that the machine or "
                      "perf-leak's control group can spare; run it outside that group",
                      pid, format_bytes((double)memory_room()).text));
    default:
        return error_from_errno("cannot read the memory of process %d", pid);
    }
}

struct error *survey_process(struct taking *taking)
{
    int code = ESRCH;
    /* The thread through which we looked may have ended. */
    for (int tries = 0; tries < 8 && (code == ENOENT || code == ESRCH); tries++) {
        taking->survey.tid = proc_live_thread(taking->image->pid);
        code = survey_memory(&taking->survey, taking->image);
    }
    return explain_failure(taking, code);
}

/* The last is the stack, and among low addresses each one more makes plain numbers look like
 * pointers.
 */
static range_array widen(const range_array *mappings)
{
    range_array wider = {0};
    ARRAY_FOR_EACH(mapping, mappings) {
        const bool is_high = mapping->start >= HIGH_ADDRESS;
        const bool is_last = mapping == ARRAY_LAST(mappings) || mapping[1].start >= HIGHEST_ADDRESS;
        const uint64_t above = is_high ? ROOM_TO_GROW : (mapping->end - mapping->start) / 4 + MIB;
        ARRAY_PUSH(&wider,
                   (struct address_range){
                       mapping->start - (is_high ? ROOM_TO_GROW : 0),
                       is_last ? mapping->end
                               : MIN(mapping->end + above, MAX(mapping->end, mapping[1].start))});
    }
    ranges_merge(&wider);
    return wider;
}

/* A part is of no use if its sieve would have missed a pointer. */
static struct copy plan_copy(struct taking *taking, const range_array *mappings,
                             enum known_parts known_parts, struct word_filter *filter)
{
    struct process_image *image = taking->image;
    AUTO_FREE range_array own = image_mappings(image);
    const bool is_covered = ranges_cover(&taking->sieved, mappings ?: &own);
    if (!is_covered) {
        ARRAY_FREE(&taking->sieved);
        taking->sieved = widen(mappings ?: &own);
    }
    filter_init(filter, image, &taking->sieved, taking->request.rules);
    if (known_parts == KNOWN_PARTS_ARE_CHECKED &&
        (!is_covered || image->jump_guard != taking->sieved_guard))
        ARRAY_FREE_EACH(part, &image->parts, part_release(part));
    taking->sieved_guard = image->jump_guard;
    const uint64_t room = memory_room();
    return (struct copy){image,
                         filter,
                         taking->survey.tid,
                         taking->survey.files.items,
                         taking->survey.deadline,
                         room - MIN(room, SPARE_MEMORY),
                         .known_parts = known_parts};
}

struct error *copy_surveyed(struct taking *taking, const range_array *mappings,
                            enum known_parts known_parts)
{
    CLEANUP(filter_deinit) struct word_filter filter;
    const struct copy copy = plan_copy(taking, mappings, known_parts, &filter);
    const int code = copy_pieces(&copy, &taking->survey.pieces);
    if (code == ENOMEM)
        image_drop_parts(taking->image);
    TRY(explain_failure(taking, code));
    taking->unread_bytes += add_extents(taking->image, &taking->survey.pieces);
    /* The kernel takes away the memory of a process that it has killed, even while we read it. */
    return explain_failure(taking, proc_is_killed(taking->image->pid) ? ESRCH : 0);
}

static size_t count_descriptors(int32_t tid)
{
    AUTO_CLOSE int folder = proc_open(tid, "fd");
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(folder, ".", &descriptors);
    return descriptors.count;
}

/* Of the survey's pieces. It fails if they would not fit. */
static struct error *estimate_copy(struct taking *taking, nanoseconds *time)
{
    CLEANUP(filter_deinit) struct word_filter filter;
    const struct copy copy = plan_copy(taking, NULL, KNOWN_PARTS_ARE_CHECKED, &filter);
    const struct copy_cost cost = copy_estimate(&copy, &taking->survey.pieces);
    *time = cost.time;
    return explain_failure(taking, cost.bytes > copy.budget ? ENOMEM : 0);
}

/* During a fork's pause only the regions are read that the child will not keep still. */
static nanoseconds estimate_fork(const struct taking *taking, nanoseconds copying)
{
    double unforked = 0;
    ARRAY_FOR_EACH(piece, &taking->survey.pieces)
        unforked += taking->image->regions.items[piece->region].is_unforked ? piece->size : 0;
    return taking->survey.bytes / MIB * PAUSE_FOR_FORKED_MIB +
           (nanoseconds)((double)copying * unforked / (double)MAX(taking->survey.bytes, 1));
}

/* Makes `copying` what is left for the pause. */
static struct error *read_ahead(struct taking *taking, nanoseconds *copying)
{
    if (taking->request.is_held || taking->image->is_whole || *copying < WORTH_READING_AHEAD ||
        *copying / MOST_SAVED > taking->request.options.max_pause)
        return NULL;
    taking->survey.deadline = UINT64_MAX;
    TRY(read_threads_as_they_run(taking));
    TRY(copy_surveyed(taking, NULL, KNOWN_PARTS_ARE_CHECKED));
    return estimate_copy(taking, copying);
}

static struct error *rehearse_once(struct taking *taking, enum snapshot_way way)
{
    struct process_image *image = taking->image;
    const nanoseconds max_pause = taking->request.options.max_pause;
    /* Long enough to learn the estimate, unless the survey alone is hopeless. */
    taking->survey.deadline =
        way == SNAPSHOT_NONE ? UINT64_MAX : saturating_add(time_now(), MAX(max_pause, 2 * SECOND));
    const nanoseconds start = time_by_clock(CLOCK_THREAD_CPUTIME_ID);
    TRY(survey_process(taking));
    const nanoseconds surveying = time_by_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    if (image->sightings.count == 0)
        look_for_allocators(image, &taking->survey.pieces, taking->request.rules);
    image->is_whole = taking->request.wants_contents &&
                      taking->survey.bytes < MIN(LARGEST_WHOLE, memory_room() / 4);
    nanoseconds copying;
    TRY(estimate_copy(taking, &copying));
    TRY(way == SNAPSHOT_PAUSE ? read_ahead(taking, &copying) : NULL);
    taking->stopping = proc_status_number(image->pid, "Threads") * PAUSE_FOR_THREAD;
    taking->estimate =
        taking->stopping + count_descriptors(taking->survey.tid) * PAUSE_FOR_DESCRIPTOR +
        (way == SNAPSHOT_FORK ? estimate_fork(taking, copying) : surveying + copying);
    if (way == SNAPSHOT_NONE || taking->estimate <= max_pause)
        return NULL;
    return refuse_image(IMAGE_PAUSE_TOO_LONG,
                        error_new("%s %s would pause process %d for about %s, and --max-pause "
                                  "allows %s; allow more if it can bear that",
                                  way == SNAPSHOT_FORK ? "forking with" : "copying",
                                  format_bytes((double)taking->survey.bytes).text, image->pid,
                                  format_duration(taking->estimate).text,
                                  format_duration(max_pause).text));
}

/* A database's worker may have a small heap, and gigabytes in common with the others. Those matter
 * for proof alone. */
struct error *rehearse(struct taking *taking, enum snapshot_way way)
{
    taking->image->snapshot = way;
    taking->survey.omits_shared = way == SNAPSHOT_NONE;
    struct error *error = rehearse_once(taking, way);
    if (error && taking->survey.shared_bytes > 0 && !taking->survey.omits_shared) {
        error_free(error);
        taking->survey.omits_shared = true;
        error = rehearse_once(taking, way);
    }
    open_modules(taking); /* now too, since the process may end as soon as it is let go */
    return error;
}

void open_modules(const struct taking *taking)
{
    ARRAY_FOR_EACH(region, &taking->image->regions) {
        struct image_file *file = (struct image_file *)region->file;
        if (!file || !region->is_executable || file->descriptor >= 0)
            continue;
        struct proc_mapping mapping = {
            .start = region->start, .end = region->end, .inode = file->inode, .path = file->path};
        file->descriptor = proc_open_mapped(taking->survey.tid, &mapping);
        file->build_id = file_build_id(file->descriptor);
    }
}

static void read_auxv(struct process_image *image, int32_t tid)
{
    AUTO_CLOSE int descriptor = proc_open(tid, "auxv");
    uint64_t words[256];
    ssize_t size = read(descriptor, words, sizeof words);
    const struct cursor auxv = cursor_over(words, (size_t)MAX(size, 0));
    image_take_auxv(image, auxv);
    /* glibc takes it from there, and not every thread's own can be had without a pause. */
    if (!image->jump_guard && !image->arch->thread_layout.has_variables_above)
        image_read_source(image, auxv_value(auxv, AT_RANDOM) + WORD_SIZE, &image->jump_guard,
                          WORD_SIZE);
}

struct error *read_threads_as_they_run(struct taking *taking)
{
    TRY(explain_failure(taking, read_running_threads(taking->uses_records, taking->image)));
    read_auxv(taking->image, taking->survey.tid);
    return NULL;
}

void read_kernels_part(struct taking *taking)
{
    read_kernel_words(taking->survey.tid, taking->image);
    read_auxv(taking->image, taking->survey.tid);
}

nanoseconds date_image(struct taking *taking)
{
    const nanoseconds now = time_now();
    taking->image->time = clock_at(now);
    taking->image->date = to_seconds(time_by_clock(CLOCK_REALTIME));
    return now;
}

void tell_time(const struct taking *taking, nanoseconds time)
{
    if (taking->request.when_dated)
        taking->request.when_dated(taking->request.context, time);
}

struct error *read_held_threads_of(struct taking *taking, const struct hold *hold)
{
    const char *obstacle = hold ? hold->obstacle : NULL;
    const int code = obstacle ? EAGAIN : read_threads(hold, taking->uses_records, taking->image);
    if (code != EAGAIN)
        return explain_failure(taking, code);
    return refuse_image(IMAGE_CANNOT_HOLD,
                        error_new("cannot hold process %d still: %s", taking->image->pid,
                                  obstacle ?: "it is ending, or starting another program"));
}

struct holding {
    struct taking *taking;
    struct error *(*work)(struct hold *hold, void *context);
    void *context;
    nanoseconds since;
};

static struct error *work_in_time(struct hold *hold, void *context)
{
    struct holding *holding = context;
    holding->since = hold->since;
    holding->taking->survey.deadline =
        saturating_add(hold->since, holding->taking->request.options.max_pause);
    return holding->work(hold, holding->context);
}

struct error *hold_process(struct taking *taking, int32_t spared,
                           struct error *(*work)(struct hold *hold, void *context), void *context)
{
    const nanoseconds spare = taking->request.options.max_pause - taking->estimate;
    struct holding holding = {taking, work, context, time_now()};
    struct error *error = while_holding(&(struct hold_request){
        taking->image->pid, taking->stopping + MIN(spare / 2, LONGEST_STOPPING), work_in_time,
        &holding, .may_leave_any = taking->uses_records, .spared = spared});
    taking->image->pause = MAX(taking->image->pause, time_now() - holding.since);
    taking->survey.deadline = UINT64_MAX;
    return error;
}
