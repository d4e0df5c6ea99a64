/* All is done twice. A rehearsal on the running process gives the estimate and makes room for the
 * copy; only then is the process held, surveyed again and copied. */
#include "process/image/live.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "elf/elf_file.h"
#include "process/cgroup.h"
#include "process/hold.h"
#include "process/image/copy.h"
#include "process/image/kernel_words.h"
#include "process/proc.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAUSE_FOR_THREAD (MILLISECOND / 20) /* to stop it, read its registers and let it go */
#define MAX_REGISTER_SET (64 * KIB)
#define SPARE_MEMORY (8 * MIB)

struct taking {
    struct process_image *image;
    struct image_request request;
    struct survey survey;
    mirror_array mirrors;
    piece_array prepared; /* those of the rehearsal, which have their memory already */
    uint64_t room;        /* the memory that was to be had at the start */
    nanoseconds estimate;
    const char *obstacle;
    uint64_t unread_bytes;
    bool has_ring;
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
    taking->has_ring = read_kernel_words(taking->survey.tid, taking->image);
    return survey_memory(&taking->survey, taking->image);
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
    taking->estimate +=
        copy_estimate(&taking->survey) + proc_status_number(pid, "Threads") * PAUSE_FOR_THREAD;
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

static int read_thread(struct process_image *image, int32_t tid, void *buffer)
{
    const struct thread_state *state = &image->arch->thread_state;
    struct image_thread thread = {.tid = tid};
    for (size_t i = 0; i < COUNT_OF(state->notes); i++) {
        struct iovec set = {buffer, MAX_REGISTER_SET};
        if (ptrace(PTRACE_GETREGSET, tid, (uintptr_t)state->notes[i], &set) == 0)
            thread_add_registers(&thread, image->arch, state->notes[i],
                                 cursor_over(buffer, set.iov_len));
        else if (i == 0)
            return proc_has_exited(tid) ? 0 : EAGAIN;
    }
    if (state->system_call_instruction) {
        uint64_t before = thread.instruction_pointer - sizeof state->system_call_instruction;
        thread_check_system_call(&thread, image->arch,
                                 (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, before, NULL));
    }
    if (thread.instruction_pointer != 0)
        ARRAY_PUSH(&image->threads, thread);
    else /* an io_uring's worker, which never leaves the kernel */
        ARRAY_FREE(&thread.registers);
    return 0;
}

static int read_threads(struct process_image *image)
{
    AUTO_FREE pid_array threads = proc_threads(image->pid);
    AUTO_FREE void *buffer = must_alloc(1, MAX_REGISTER_SET);
    int code = 0;
    ARRAY_FOR_EACH(tid, &threads)
        code = code ?: read_thread(image, *tid, buffer);
    return code ?: image->threads.count == 0 ? ESRCH : 0;
}

static void read_auxv(struct process_image *image, int32_t tid)
{
    AUTO_CLOSE int descriptor = proc_open(tid, "auxv");
    uint64_t words[256];
    ssize_t size = read(descriptor, words, sizeof words);
    image_take_auxv(image, cursor_over(words, (size_t)MAX(size, 0)));
}

static struct error *copy_held_process(void *context)
{
    struct taking *taking = context;
    struct process_image *image = taking->image;
    int code = taking->obstacle ? EAGAIN : read_threads(image);
    if (code == EAGAIN)
        return refuse(IMAGE_CANNOT_HOLD,
                      error_new("cannot hold process %d still: %s", image->pid,
                                taking->obstacle ?: "it is ending, or starting another program"));
    image->time = time_now();
    if (taking->request.when_held)
        taking->request.when_held(taking->request.context);
    TRY(explain(taking, code ?: survey_process(taking)));
    TRY(check_room(taking));
    read_auxv(image, taking->survey.tid);
    TRY(explain(taking,
                copy_memory(&taking->survey, image, &taking->mirrors, &taking->unread_bytes)));
    /* The kernel takes away the memory of a process that it has killed, even while we read it. */
    unsigned long message;
    return explain(taking, ptrace(PTRACE_GETEVENTMSG, image->threads.items[0].tid, NULL, &message)
                               ? ESRCH
                               : 0);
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
    if (taking->has_ring)
        warnings_add(&image->warnings, "the process uses io_uring: a block that only a pending "
                                       "request points to may look lost");
}

static struct error *take(struct taking *taking)
{
    struct process_image *image = taking->image;
    const struct image_request *request = &taking->request;
    nanoseconds called = time_now();
    TRY(identify(taking));
    TRY(rehearse_until_it_fits(taking));
    volunteer_for_oom_killer();
    open_modules(taking); /* now too, since the process may end as soon as it is let go */
    TRY(explain(taking, copy_prepare(&taking->survey, image, &taking->mirrors)));
    ARRAY_APPEND(&taking->prepared, taking->survey.pieces.items, taking->survey.pieces.count);

    nanoseconds start = time_now();
    taking->survey.deadline = saturating_add(start, taking->request.max_pause);
    TRY(request->is_held ? copy_held_process(taking)
                         : while_holding(image->pid, request->max_pause, copy_held_process, taking,
                                         &taking->obstacle));
    image->pause = time_now() - (request->is_held ? called : start);
    finish(taking);
    return NULL;
}

struct error *take_image(const struct image_request *request, struct process_image *image)
{
    *image = (struct process_image){
        .arch = arch_host(), .page_size = host_page_size(), .pid = request->pid};
    struct taking taking = {.image = image, .request = *request, .room = memory_room()};
    struct error *error = take(&taking);
    ARRAY_FREE(&taking.survey.pieces);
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
