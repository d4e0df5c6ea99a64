/* All is done twice. A rehearsal on the running process gives the estimate and makes room for the
 * copy; only then is the process held, surveyed again and copied. */
#include "process/image/live.h"

#include "arch/arch.h"
#include "base/io/clock.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "elf/elf_file.h"
#include "process/hold/hold.h"
#include "process/hold/task_records.h"
#include "process/image/copy.h"
#include "process/image/kernel_words.h"
#include "process/image/threads.h"
#include "process/proc.h"

#include <errno.h>
#include <unistd.h>

#define PAUSE_FOR_THREAD (MILLISECOND / 8) /* to stop it, read its registers and let it go */
#define PAUSE_FOR_DESCRIPTOR (MILLISECOND / 200)
#define LONGEST_STOPPING (5 * SECOND)
#define MOST_COPIES 6
#define ROOM_FOR_RECORDS (16 * MIB)
#define SPARE_MEMORY (8 * MIB)

struct taking {
    struct process_image *image;
    struct image_request request;
    struct survey survey;
    mirror_array mirrors;
    piece_array prepared;           /* those of the rehearsal, which have their memory already */
    uint64_t room;                  /* the memory that was to be had at the start */
    nanoseconds estimate, stopping; /* the second is a part of the first */
    bool uses_records;
    nanoseconds held_since, dated_at;
    const char *unheld_because; /* so the copy is of a process that ran meanwhile */
    uint64_t unread_bytes;
};

static struct error *refuse(enum image_refusal code, struct error *error)
{
    error->code = code;
    return error;
}

static struct error *explain(const struct taking *taking, int code)
{
    int32_t pid = taking->image->pid;
    errno = code;
    switch (code) {
    case 0:
        return NULL;
    case ENOENT:
    case ESRCH:
        return refuse(IMAGE_PROCESS_GONE,
                      error_new("process %d has no memory of its own: it has exited, or is a "
                                "kernel thread",
                                pid));
    case EACCES:
    case EPERM:
        return refuse(IMAGE_CANNOT_HOLD,
                      error_new("process %d is not yours to inspect; run perf-leak with sudo, and "
                                "in a container with CAP_SYS_PTRACE",
                                pid));
    case ETIME:
        return refuse(IMAGE_PAUSE_TOO_LONG,
                      error_new("process %d could not be copied in the %s that --max-pause allows, "
                                "and runs on; allow more",
                                pid, format_duration(taking->request.max_pause).text));
    case ENOMEM:
        return refuse(IMAGE_NO_MEMORY, error_from_errno("cannot map a copy of process %d", pid));
    default:
        return error_from_errno("cannot read the memory of process %d", pid);
    }
}

static struct error *identify(struct taking *taking)
{
    struct process_image *image = taking->image;
    struct error *error = proc_check_process(image->pid);
    if (error)
        return error->code == ESRCH ? refuse(IMAGE_PROCESS_GONE, error) : error;
    image->name = proc_comm(image->pid);
    image->family = proc_stack_base(proc_live_thread(image->pid));

    AUTO_CLOSE int program = proc_open(proc_live_thread(image->pid), "exe");
    CLEANUP(elf_end_pointee) Elf *elf = elf_open(program);
    GElf_Ehdr header;
    if (elf && gelf_getehdr(elf, &header) &&
        (header.e_machine != image->arch->elf_machine || gelf_getclass(elf) != ELFCLASS64))
        return error_new("process %d is not an %s program", image->pid, image->arch->name);
    return NULL;
}

/* Of `pieces`, what is not in `others`, as when realloc has moved a large block meanwhile. */
static uint64_t bytes_outside(const piece_array *pieces, const piece_array *others)
{
    uint64_t bytes = 0;
    ARRAY_FOR_EACH(piece, pieces) {
        size_t before = ARRAY_COUNT_UP_TO(others, start, piece->start);
        const struct piece *other = before > 0 ? &others->items[before - 1] : NULL;
        bytes += other && piece->start < other->start + other->size ? 0 : piece->size;
    }
    return bytes;
}

/* A quarter more than the copy is left for those who read it. */
static struct error *check_room(const struct taking *taking)
{
    const struct survey *survey = &taking->survey;
    const uint64_t page_size = taking->image->page_size;
    const uint64_t table_span = page_size / sizeof(uint64_t) * page_size;
    uint64_t needed = survey->bytes + survey->bytes / 4 + SPARE_MEMORY +
                      bytes_outside(&taking->prepared, &survey->pieces);
    for (size_t i = 1; i < survey->pieces.count; i++)
        if (survey->pieces.items[i].start / table_span !=
            survey->pieces.items[i - 1].start / table_span)
            needed += page_size;
    if (needed <= taking->room)
        return NULL;
    return refuse(IMAGE_NO_MEMORY,
                  error_new("a copy of process %d takes %s, and the machine or perf-leak's control "
                            "group can spare only %s; run it outside that group, or scan a core",
                            taking->image->pid, format_bytes((double)needed).text,
                            format_bytes((double)taking->room).text));
}

static int survey_process(struct taking *taking)
{
    taking->survey.tid = proc_live_thread(taking->image->pid);
    return survey_memory(&taking->survey, taking->image);
}

static size_t count_descriptors(int32_t tid)
{
    AUTO_CLOSE int folder = proc_open(tid, "fd");
    AUTO_FREE pid_array descriptors = {0};
    proc_list_numbers(folder, ".", &descriptors);
    return descriptors.count;
}

static struct error *rehearse(struct taking *taking)
{
    int32_t pid = taking->image->pid;
    /* Long enough to learn the estimate, unless the survey alone is hopeless. */
    taking->survey.deadline =
        saturating_add(time_now(), MAX(taking->request.max_pause, 2 * SECOND));
    nanoseconds start = time_by_clock(CLOCK_THREAD_CPUTIME_ID);
    int code = survey_process(taking);
    /* The thread through which we looked may have ended. */
    for (int tries = 0; tries < 8 && (code == ENOENT || code == ESRCH); tries++)
        code = survey_process(taking);
    TRY(explain(taking, code));
    taking->estimate = time_by_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    TRY(check_room(taking));
    taking->stopping = proc_status_number(pid, "Threads") * PAUSE_FOR_THREAD;
    taking->estimate += copy_estimate(&taking->survey, taking->image) + taking->stopping +
                        count_descriptors(taking->survey.tid) * PAUSE_FOR_DESCRIPTOR;
    if (taking->estimate <= taking->request.max_pause)
        return NULL;
    return refuse(IMAGE_PAUSE_TOO_LONG,
                  error_new("copying %s would pause process %d for about %s, and --max-pause "
                            "allows %s; allow more if it can bear that",
                            format_bytes((double)taking->survey.bytes).text, pid,
                            format_duration(taking->estimate).text,
                            format_duration(taking->request.max_pause).text));
}

/* A database's worker may have a small heap, and gigabytes in common with the others. */
static struct error *rehearse_until_it_fits(struct taking *taking)
{
    struct error *error = rehearse(taking);
    if (!error || taking->survey.shared_bytes == 0)
        return error;
    error_free(error);
    taking->survey.omits_shared = true;
    return rehearse(taking);
}

static void open_modules(const struct taking *taking)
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
    image_take_auxv(image, cursor_over(words, (size_t)MAX(size, 0)));
}

static struct error *copy_once(struct taking *taking, const struct hold *hold)
{
    struct process_image *image = taking->image;
    image->kernel_words.count = image->unread_words.count = taking->unread_bytes = 0;
    const char *obstacle = hold ? hold->obstacle : NULL;
    int code = obstacle ? EAGAIN : read_threads(hold, taking->uses_records, image);
    if (code == EAGAIN)
        return refuse(IMAGE_CANNOT_HOLD,
                      error_new("cannot hold process %d still: %s", image->pid,
                                obstacle ?: "it is ending, or starting another program"));
    TRY(explain(taking, code ?: survey_process(taking)));
    TRY(check_room(taking));
    read_kernel_words(taking->survey.tid, image);
    read_auxv(image, taking->survey.tid);
    TRY(explain(taking,
                copy_memory(&taking->survey, image, &taking->mirrors, &taking->unread_bytes)));
    /* The kernel takes away the memory of a process that it has killed, even while we read it. */
    return explain(taking, proc_is_killed(image->pid) ? ESRCH : 0);
}

static void tell_time(const struct taking *taking)
{
    if (taking->request.when_dated)
        taking->request.when_dated(taking->request.context, taking->dated_at);
}

/* A thread that was left asleep may wake and move a pointer. The copy is then made again, while
 * there is time. */
static struct error *copy_held_process(struct hold *hold, void *context)
{
    struct taking *taking = context;
    taking->held_since = hold->since;
    const nanoseconds deadline = saturating_add(hold->since, taking->request.max_pause);
    taking->survey.deadline = deadline;
    const bool is_final = hold_count(hold, THREAD_WATCHED) == 0;
    const int most_copies = is_final && taking->request.when_dated ? 1 : MOST_COPIES;
    for (int copies = 1;; copies++) {
        const nanoseconds start = time_now();
        taking->image->time = clock_at(taking->dated_at = start);
        if (is_final)
            tell_time(taking);
        TRY(copy_once(taking, hold));
        const nanoseconds needed = 3 * (time_now() - start) / 2;
        taking->unheld_because = hold->unheld_because;
        if (hold->unheld_because ||
            hold_has_lasted(hold, MIN(deadline, time_now() + LONGEST_STOPPING)))
            break;
        taking->unheld_because =
            hold->unheld_because ?: "a thread that a stop would disturb woke during the copy";
        if (hold->unheld_because || copies == most_copies || time_now() + needed > deadline)
            break;
    }
    if (!is_final)
        tell_time(taking);
    return NULL;
}

static struct error *hold_and_copy(struct taking *taking)
{
    const struct image_request *request = &taking->request;
    if (request->is_held) {
        taking->image->time = clock_now();
        taking->survey.deadline = saturating_add(time_now(), request->max_pause);
        return copy_once(taking, NULL);
    }
    const nanoseconds spare = request->max_pause - taking->estimate;
    const nanoseconds timeout = taking->stopping + MIN(spare / 2, LONGEST_STOPPING);
    return while_holding(&(struct hold_request){request->pid, timeout, copy_held_process, taking,
                                                .may_leave_any = taking->uses_records});
}

static void note_missing(struct process_image *image, uint64_t bytes, const char *why)
{
    if (bytes == 0)
        return;
    image->is_partial = true;
    warnings_add(&image->warnings,
                 "%s of the process's memory was not read, so no block is proven lost: %s",
                 format_bytes((double)bytes).text, why);
}

static void finish(const struct taking *taking)
{
    struct process_image *image = taking->image;
    open_modules(taking);
    ARRAY_FOR_EACH(thread, &image->threads)
        thread->name = proc_comm(thread->tid);
    note_missing(image, taking->survey.swapped_bytes,
                 "it is in swap. gcore would read it back, for `perf-leak scan --core`");
    note_missing(image, taking->survey.omits_shared ? taking->survey.shared_bytes : 0,
                 "it is shared, and would take more than --max-pause or the free memory allows");
    note_missing(image, taking->unread_bytes, "the kernel refused it");
    note_missing(image, taking->survey.unopened_bytes,
                 "it is shared and not mapped in, and reading it otherwise takes root");
    if (taking->unheld_because)
        warnings_add(&image->warnings,
                     "the process was read while it ran, so the figures are estimates and no "
                     "block is proven lost: %s",
                     taking->unheld_because);
    image->is_partial |= taking->unheld_because != NULL;
}

static struct error *take(struct taking *taking)
{
    struct process_image *image = taking->image;
    TRY(identify(taking));
    TRY(rehearse_until_it_fits(taking));
    taking->uses_records = taking->room > ROOM_FOR_RECORDS && task_records_are_readable();
    open_modules(taking); /* now too, since the process may end as soon as it is let go */
    TRY(explain(taking, copy_prepare(&taking->survey, image, &taking->mirrors)));
    ARRAY_APPEND(&taking->prepared, taking->survey.pieces.items, taking->survey.pieces.count);

    TRY(hold_and_copy(taking));
    image->pause = time_now() - taking->held_since;
    finish(taking);
    return NULL;
}

struct error *take_image(const struct image_request *request, struct process_image *image)
{
    *image = (struct process_image){
        .arch = arch_host(), .page_size = host_page_size(), .pid = request->pid};
    struct taking taking = {
        .image = image, .request = *request, .room = memory_room(), .held_since = time_now()};
    struct error *error = take(&taking);
    survey_deinit(&taking.survey);
    ARRAY_FREE(&taking.prepared);
    ARRAY_FREE(&taking.mirrors);
    if (error)
        image_deinit(image);
    return error;
}

struct error *image_of_process(int32_t pid, nanoseconds max_pause, struct process_image *image)
{
    return take_image(&(struct image_request){pid, max_pause, .is_held = false}, image);
}
