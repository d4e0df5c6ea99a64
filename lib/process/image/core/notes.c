#include "process/image/core/notes.h"

#include "elf/elf_file.h"

/* Offsets in elf_prstatus and elf_prpsinfo, which are alike on all 64-bit processors. */
enum {
    STATUS_TID = 32,
    STATUS_REGISTERS = 112,
    INFO_PID = 24,
    INFO_NAME = 40,
    INFO_NAME_SIZE = 16
};

static int32_t id_at(struct cursor note, uint64_t offset)
{
    cursor_skip(&note, offset);
    return (int32_t)cursor_u32(&note);
}

static void note_epoll(struct process_image *image, const struct image_thread *thread)
{
    const struct thread_state *state = &image->arch->thread_state;
    for (size_t i = 0; i < COUNT_OF(state->epoll_calls); i++)
        if (thread->system_call == state->epoll_calls[i])
            image_add_unread_words(image, ANY_NUMBER,
                                   "a core lacks the pointers that epoll keeps for a process; "
                                   "scan it while it runs");
}

static bool read_status(struct cursor note, struct process_image *image)
{
    struct image_thread thread = {.tid = id_at(note, STATUS_TID)};
    cursor_skip(&note, STATUS_REGISTERS);
    struct cursor general = cursor_slice(&note, image->arch->thread_state.general_size);
    if (general.overrun)
        return false;
    thread_add_registers(&thread, image->arch, NT_PRSTATUS, general);
    note_epoll(image, &thread);
    thread_check_system_call(&thread, image->arch, 0); /* a core has no code */
    ARRAY_PUSH(&image->threads, thread);
    return true;
}

static bool read_process(struct cursor note, struct process_image *image)
{
    image->pid = id_at(note, INFO_PID);
    cursor_skip(&note, INFO_NAME);
    const char *name = cursor_take(&note, INFO_NAME_SIZE, 1);
    if (name && !image->name)
        image->name = must_copy_text(name, strnlen(name, INFO_NAME_SIZE));
    return name;
}

static bool read_files(struct cursor note, struct process_image *image, struct core_notes *notes)
{
    uint64_t count = cursor_u64(&note);
    uint64_t unit = cursor_u64(&note);
    struct cursor ranges = note;
    cursor_take(&note, count, 3 * sizeof(uint64_t));
    for (uint64_t i = 0; i < count; i++) {
        const char *path = cursor_string(&note);
        if (note.overrun)
            break;
        struct mapped_file mapped = {.file = image_intern_file(image, path, 0)};
        mapped.start = cursor_u64(&ranges);
        mapped.end = cursor_u64(&ranges);
        mapped.offset = cursor_u64(&ranges) * unit;
        ARRAY_PUSH(&notes->mapped, mapped);
    }
    return !note.overrun;
}

static bool read_note(unsigned type, struct cursor note, struct process_image *image,
                      struct core_notes *notes)
{
    switch (type) {
    case NT_PRSTATUS:
        return read_status(note, image);
    case NT_PRPSINFO:
        return read_process(note, image);
    case NT_FILE:
        return read_files(note, image, notes);
    case NT_AUXV:
        image_take_auxv(image, note);
        notes->in_stack = auxv_value(note, AT_RANDOM);
        notes->in_vdso = auxv_value(note, AT_SYSINFO_EHDR);
        return true;
    default: /* a thread's other registers follow its status */
        if (image->threads.count > 0)
            thread_add_registers(ARRAY_LAST(&image->threads), image->arch, type, note);
        return true;
    }
}

void core_read_notes(struct cursor segment, struct process_image *image, struct core_notes *notes)
{
    for (struct elf_note note; cursor_left(&segment) > 0;) {
        if (!elf_take_note(&segment, &note))
            notes->is_damaged = true;
        else if (span_equals(note.owner, "CORE") || span_equals(note.owner, "LINUX"))
            notes->is_damaged |= !read_note(note.type, note.body, image, notes);
    }
}
