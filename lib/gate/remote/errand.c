#include "gate/remote/errand.h"

#include "base/io/file.h"
#include "gate/code/assembler.h"
#include "gate/remote/borrowing.h"
#include "gate/remote/resuming.h"
#include "gate/remote/room.h"
#include "gate/remote/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <signal.h>
#include <unistd.h>

#define SIGNATURE "perf-leak errand"

enum {
    ERRAND_SIZE = 448,
    SIGNATURE_SIZE = sizeof SIGNATURE - 1,
    TEXT_ROOM = 32,
    /* From its end back: the signature, the text, the mask, and where the thread was. */
    TEXT_AT = ERRAND_SIZE - SIGNATURE_SIZE - TEXT_ROOM,
    MASK_AT = TEXT_AT - 8,
    RETURN_AT = MASK_AT - 8,

    MOST_CALLS = 8,
    SYSCALL_SIZE = 2,
    CALL_SIGPROCMASK = 14,
    CALL_RESTART = 219,
    LAST_ERRNO = 4095,
};

/* The errand's own calls, and then the one that puts the mask back. */
struct program {
    struct errand_call calls[MOST_CALLS];
    uint64_t returns[MOST_CALLS]; /* from each call */
    uint64_t starts[MOST_CALLS];  /* of each call's code */
    size_t count;
    struct assembler code;
};

static const unsigned char zeros[ERRAND_SIZE];

static bool is_signed(int memory, const struct proc_mapping *mapping)
{
    char end[SIGNATURE_SIZE];
    return span_equals(mapping->permissions, "r-xp") && *mapping->path &&
           pread(memory, end, sizeof end, (off_t)(mapping->end - sizeof end)) == sizeof end &&
           memcmp(end, SIGNATURE, sizeof end) == 0;
}

bool has_old_errand(int32_t tid, const struct proc_maps *maps)
{
    AUTO_CLOSE int memory = proc_open(tid, "mem");
    ARRAY_FOR_EACH(mapping, &maps->mappings)
        if (is_signed(memory, mapping))
            return true;
    return false;
}

struct error *erase_old_errands(const struct held *held)
{
    ARRAY_FOR_EACH(mapping, &held->maps.mappings) {
        if (!is_signed(held->memory, mapping) ||
            count_spare_bytes(held->tid, held->memory, mapping) < ERRAND_SIZE)
            continue;
        AUTO_FREE address_array places = list_resuming_places(held);
        if (resumes_within(&places, mapping->end - ERRAND_SIZE, mapping->end))
            return for_now(error_new("one of its threads is still on an earlier run's errand"));
        TRY(held_write(held, mapping->end - ERRAND_SIZE, zeros, ERRAND_SIZE));
    }
    return NULL;
}

static struct error *find_spare_bytes(const struct held *held, uint64_t *address)
{
    ARRAY_FOR_EACH(mapping, &held->maps.mappings) {
        unsigned char bytes[ERRAND_SIZE];
        *address = mapping->end - ERRAND_SIZE;
        if (count_spare_bytes(held->tid, held->memory, mapping) >= ERRAND_SIZE &&
            held_read(held, *address, bytes, sizeof bytes) &&
            memcmp(bytes, zeros, sizeof bytes) == 0)
            return NULL;
    }
    return error_new("its code has no spare bytes in which to make the system calls");
}

static uint64_t value_of(uint64_t argument, uint64_t origin, uint64_t kept)
{
    return argument == ERRAND_TEXT ? origin + TEXT_AT : argument == ERRAND_KEPT ? kept : argument;
}

/* Returns the address after its instruction. */
static uint64_t emit_call(struct assembler *code, const struct errand_call *call)
{
    static const enum reg registers[] = {REG_DI, REG_SI, REG_DX, REG_10, REG_8, REG_9};
    for (unsigned i = 0; i < call->argument_count; i++) {
        if (call->arguments[i] == ERRAND_KEPT)
            emit_copy(code, registers[i], REG_BX);
        else
            emit_constant(code, registers[i], value_of(call->arguments[i], code->origin, 0));
    }
    emit_constant(code, REG_AX, call->number);
    EMIT(code, 0x0f, 0x05);
    const uint64_t after = here(code);
    if (call->keeps_result)
        emit_copy(code, REG_BX, REG_AX);
    if (call->starts_thread) {
        emit_copy(code, REG_CX, REG_AX);
        EMIT(code, 0xe3, 2, 0xeb, JUMP_SIZE); /* jrcxz over a short jump: a test would set flags */
        emit_jump(code, code->origin);
    }
    return after;
}

/* Nobody else would start its interrupted system call again. */
static struct thread_registers as_resumed(struct thread_registers registers)
{
    int64_t result = -(int64_t)registers.ax;
    if (registers.call >= 0 && (result == RESTART_BY_BLOCK ||
                                (result >= RESTART_FIRST && result <= RESTART_UNLESS_HANDLED))) {
        registers.ax = result == RESTART_BY_BLOCK ? CALL_RESTART : (uint64_t)registers.call;
        registers.ip -= SYSCALL_SIZE;
    }
    return registers;
}

static void emit_way_back(struct assembler *code, const struct borrowed *thread, const char *text)
{
    const struct thread_registers then = as_resumed(thread->registers);
    const struct {
        enum reg name;
        uint64_t value;
    } clobbered[] = {{REG_AX, then.ax},  {REG_BX, then.bx}, {REG_CX, then.cx}, {REG_DX, then.dx},
                     {REG_SI, then.si},  {REG_DI, then.di}, {REG_8, then.r8},  {REG_9, then.r9},
                     {REG_10, then.r10}, {REG_11, then.r11}};
    for (size_t i = 0; i < COUNT_OF(clobbered); i++)
        emit_constant(code, clobbered[i].name, clobbered[i].value);
    EMIT(code, 0xff, 0x25); /* jmp *...(%rip) */
    emit_distance(code, code->origin + RETURN_AT, 0);

    char padded[TEXT_ROOM] = "";
    strncpy(padded, text, sizeof padded - 1);
    emit_padding(code, code->origin + RETURN_AT);
    emit_bytes(code, &then.ip, sizeof then.ip);
    emit_bytes(code, &thread->mask, sizeof thread->mask);
    emit_bytes(code, padded, sizeof padded);
    emit_bytes(code, SIGNATURE, SIGNATURE_SIZE);
}

static void write_calls(struct program *program, const struct errand *errand, uint64_t origin)
{
    *program = (struct program){.count = errand->count + 1, .code.origin = origin};
    memcpy(program->calls, errand->calls, errand->count * sizeof *errand->calls);
    program->calls[errand->count] =
        (struct errand_call){"rt_sigprocmask",
                             CALL_SIGPROCMASK,
                             4,
                             {SIG_SETMASK, origin + MASK_AT, 0, sizeof(uint64_t)},
                             .cleans_up = true};
    if (!span_is_empty(errand->thread_code))
        emit_bytes(&program->code, errand->thread_code.at, span_length(errand->thread_code));
    for (size_t i = 0; i < program->count; i++) {
        program->starts[i] = here(&program->code);
        program->returns[i] = emit_call(&program->code, &program->calls[i]);
    }
}

static uint64_t next_descriptor(int32_t tid)
{
    for (uint64_t number = 0;; number++) {
        AUTO_FREE char *path = must_format("/proc/%d/fd/%d", tid, (int)number);
        if (readlink(path, (char[1]){0}, 1) < 0)
            return number;
    }
}

/* Of the results that are kept, a filter could care only about a descriptor. */
static struct error *check_calls(const struct program *program, int32_t tid)
{
    if (proc_status_number(tid, "Seccomp") == SECCOMP_MODE_DISABLED)
        return NULL;
    uint64_t kept = next_descriptor(tid);
    for (size_t i = 0; i < program->count; i++) {
        const struct errand_call *call = &program->calls[i];
        struct seccomp_data data = {(int)call->number, AUDIT_ARCH_X86_64,
                                    .instruction_pointer = program->returns[i]};
        for (unsigned k = 0; k < call->argument_count; k++)
            data.args[k] = value_of(call->arguments[k], program->code.origin, kept);
        TRY(check_seccomp(tid, &data, call->name));
    }
    return NULL;
}

static bool has_failed(int64_t result)
{
    return result < 0 && result >= -LAST_ERRNO;
}

/* Goes through the calls with the thread, and leaves out those that a failure has made pointless.
 * Returns false if the thread has not come to the end. */
static bool accompany(struct program *program, const struct borrowed *thread)
{
    bool any_failed = false;
    for (size_t i = 0; i < program->count; i++) {
        struct errand_call *call = &program->calls[i];
        if (any_failed && !call->cleans_up)
            continue;
        if ((any_failed && !borrowed_jump(thread, program->starts[i])) ||
            !borrowed_make_call(thread, &call->result))
            return false;
        any_failed |= has_failed(call->result);
    }
    return true;
}

static struct error *run_program(const struct held *held, struct program *program,
                                 const struct borrowed *thread)
{
    const struct assembler *code = &program->code;
    if (code->bytes.count != ERRAND_SIZE)
        return error_new("the errand's code is too long");
    TRY(held_write(held, code->origin, code->bytes.items, ERRAND_SIZE));
    if (!borrowed_send(thread, program->starts[0]) || !accompany(program, thread) ||
        !borrowed_give_back(thread))
        return error_new("thread %d did not finish its system calls in time", thread->tid);
    const bool has_thread_code = program->starts[0] != code->origin;
    return has_thread_code ? NULL : held_write(held, code->origin, zeros, ERRAND_SIZE);
}

static struct error *collect_results(const struct program *program, const struct errand *errand)
{
    for (size_t i = 0; i < errand->count; i++) {
        errand->calls[i].result = program->calls[i].result;
        errno = (int)-program->calls[i].result;
        if (has_failed(program->calls[i].result)) {
            struct error *error = error_from_errno("its call of %s failed", errand->calls[i].name);
            error->code = ERRAND_CALL_FAILED;
            return error;
        }
    }
    return NULL;
}

struct error *run_errand(struct held *held, const struct errand *errand)
{
    uint64_t origin = 0;
    struct borrowed thread;
    TRY(erase_old_errands(held));
    TRY(find_spare_bytes(held, &origin));
    TRY(choose_thread(held, &thread));
    TRY(errand->check ? errand->check(thread.tid, origin, errand->context) : NULL);
    struct program program;
    write_calls(&program, errand, origin);
    emit_way_back(&program.code, &thread, errand->text);
    struct error *error = check_calls(&program, thread.tid) ?: run_program(held, &program, &thread);
    ARRAY_FREE(&program.code.bytes);
    return error ?: collect_results(&program, errand) ?: held_reread_maps(held);
}
