#include "process/image/live/live.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/io/room.h"
#include "elf/elf_file.h"
#include "process/hold/task_records.h"
#include "process/image/live/forked.h"
#include "process/image/live/kernel_words.h"
#include "process/image/live/threads.h"
#include "process/proc.h"

#include <errno.h>

#define MOST_COPIES 6
#define ROOM_FOR_RECORDS (16 * MIB)

static struct error *identify(struct taking *taking)
{
    struct process_image *image = taking->image;
    struct error *error = proc_check_process(image->pid);
    if (error)
        return error->code == ESRCH ? refuse_image(IMAGE_PROCESS_GONE, error) : error;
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

static struct error *copy_once(struct taking *taking, const struct hold *hold)
{
    taking->unread_bytes = 0;
    TRY(read_held_threads_of(taking, hold));
    TRY(survey_process(taking));
    read_kernels_part(taking);
    return copy_surveyed(taking, NULL, KNOWN_PARTS_ARE_CHECKED);
}

/* A thread that was left asleep may wake and move a pointer. The copy is then made again, while
 * there is time. */
static struct error *copy_held_process(struct hold *hold, void *context)
{
    struct taking *taking = context;
    const nanoseconds deadline = taking->survey.deadline;
    const bool is_final = hold_count(hold, THREAD_WATCHED) == 0;
    const int most_copies = is_final && taking->request.when_dated ? 1 : MOST_COPIES;
    nanoseconds start;
    for (int copies = 1;; copies++) {
        start = date_image(taking);
        if (is_final && !hold->obstacle)
            tell_time(taking, start);
        TRY(copy_once(taking, hold));
        const nanoseconds needed = 3 * (time_now() - start) / 2;
        taking->unheld_because = hold->unheld_because;
        if (hold->unheld_because ||
            hold_has_lasted(hold, MIN(deadline, time_now() + LONGEST_STOPPING)))
            break;
        taking->unheld_because = hold->unheld_because ?: THREAD_WOKE;
        if (hold->unheld_because || copies == most_copies || time_now() + needed > deadline)
            break;
    }
    tell_time(taking, start);
    return NULL;
}

static struct error *take_paused(struct taking *taking)
{
    TRY(rehearse(taking, SNAPSHOT_PAUSE));
    if (!taking->request.is_held)
        return hold_process(taking, 0, copy_held_process, taking);
    const nanoseconds start = date_image(taking);
    taking->survey.deadline = saturating_add(start, taking->request.options.max_pause);
    TRY(copy_once(taking, NULL));
    taking->image->pause = time_now() - start;
    return NULL;
}

/* What was read first may point to memory that the process got meanwhile, so that is read too. */
static struct error *copy_running_process(struct taking *taking)
{
    TRY(copy_surveyed(taking, NULL, KNOWN_PARTS_ARE_CHECKED));
    TRY(survey_process(taking));
    date_image(taking);
    return copy_surveyed(taking, NULL, KNOWN_PARTS_ARE_TRUSTED);
}

static struct error *take_running(struct taking *taking)
{
    struct process_image *image = taking->image;
    struct error *error = rehearse(taking, SNAPSHOT_NONE);
    if (error && error->code != IMAGE_NO_MEMORY)
        return error;
    struct error *failure = read_threads_as_they_run(taking);
    if (failure)
        return error_first(failure, error);
    read_kernel_words(taking->survey.tid, image);
    tell_time(taking, date_image(taking));
    error = error ?: copy_running_process(taking);
    if (!error || error->code != IMAGE_NO_MEMORY)
        return error;
    error_free(error);
    leave_unread(image, &taking->survey.pieces);
    add_extents(image, &taking->survey.pieces);
    return NULL;
}

/* NULL if reading it as it runs would not help. */
static const char *explain_lack_of_pause(const struct taking *taking, const struct error *error)
{
    if (taking->request.options.way != SNAPSHOT_AUTO || taking->request.is_held)
        return NULL;
    if (error->code == IMAGE_CANNOT_HOLD && !taking->request.may_try_again)
        return "it cannot be held still, as under a debugger";
    return error->code == IMAGE_PAUSE_TOO_LONG ? "a pause would take longer than --max-pause allows"
           : error->code == IMAGE_NO_MEMORY    ? "there is too little memory for its pointers"
                                               : NULL;
}

static struct error *take_in_chosen_way(struct taking *taking)
{
    const enum snapshot_way way = taking->request.options.way;
    if (way == SNAPSHOT_NONE && !taking->request.is_held)
        return take_running(taking);
    if (way == SNAPSHOT_FORK && !taking->request.is_held)
        return take_from_fork(taking);
    struct error *error = take_paused(taking);
    const char *reason = error ? explain_lack_of_pause(taking, error) : NULL;
    if (!reason)
        return error;
    error_free(error);
    TRY(take_running(taking));
    taking->unheld_because = reason;
    return NULL;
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

static void note_all_missing(const struct taking *taking)
{
    struct process_image *image = taking->image;
    note_missing(image, taking->survey.swapped_bytes,
                 "it is in swap. gcore would read it back, for `perf-leak scan --core`");
    note_missing(image, taking->survey.omits_shared ? taking->survey.shared_bytes : 0,
                 "it is shared, and would take more than --max-pause or the free memory allows");
    note_missing(image, taking->unread_bytes, "the kernel refused it");
    note_missing(image, taking->survey.unopened_bytes,
                 "it is shared and not mapped in, and reading it otherwise takes root");
}

static struct error *take(struct taking *taking)
{
    struct process_image *image = taking->image;
    TRY(identify(taking));
    taking->uses_records = memory_room() > ROOM_FOR_RECORDS && task_records_are_readable();
    TRY(take_in_chosen_way(taking));
    open_modules(taking);
    ARRAY_FOR_EACH(thread, &image->threads)
        thread->name = proc_comm(thread->tid);
    if (image->snapshot != SNAPSHOT_NONE)
        note_all_missing(taking);
    if (image->snapshot != SNAPSHOT_NONE && !taking->unheld_because)
        return NULL;
    image->snapshot = SNAPSHOT_NONE;
    image->is_partial = true;
    warnings_add(&image->warnings,
                 "the process was read while it ran, so the figures are estimates and no block is "
                 "proven lost%s%s",
                 taking->unheld_because ? ": " : "", taking->unheld_because ?: "");
    return NULL;
}

struct error *take_image(const struct image_request *request, struct process_image *image)
{
    *image = (struct process_image){
        .arch = arch_host(), .page_size = host_page_size(), .pid = request->pid};
    struct taking taking = {.image = image, .request = *request};
    struct error *error = take(&taking);
    survey_deinit(&taking.survey);
    ARRAY_FREE(&taking.sieved);
    if (error)
        image_deinit(image);
    return error;
}
