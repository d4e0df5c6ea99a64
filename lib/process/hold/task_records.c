#include "process/hold/task_records.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "base/span.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <unistd.h>

#define NO_MEMBER UINT32_MAX
#define RECORD_SIZE ((int32_t)sizeof(struct task_record))
#define IN_RECORD(member) ((int32_t)offsetof(struct task_record, member) - RECORD_SIZE)

enum {
    CONTEXT = BPF_REG_6,
    TASK = BPF_REG_7,
};

typedef ARRAY(struct bpf_insn) program_code;

/* The offset of a member such as "thread.fsbase". */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the kernel nests its structures. */
static uint32_t find_member(const struct btf *types, int32_t id, struct span path)
{
    if (span_is_empty(path))
        return 0;
    const struct btf_type *type =
        btf__type_by_id(types, (uint32_t)btf__resolve_type(types, (uint32_t)id));
    struct span rest = path;
    const struct span first = span_take_until(&rest, '.');
    for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *name = btf__name_by_offset(types, member->name_off);
        uint32_t inner = !*name || span_equals(first, name)
                             ? find_member(types, (int32_t)member->type, *name ? rest : path)
                             : NO_MEMBER;
        if (inner != NO_MEMBER)
            return btf_member_bit_offset(type, i) / 8 + inner;
    }
    return NO_MEMBER;
}

static void emit(program_code *code, uint8_t operation, uint8_t target, uint8_t source,
                 int16_t offset, int32_t constant)
{
    ARRAY_PUSH(code, (struct bpf_insn){operation, target & 15U, source & 15U, offset, constant});
}

static void emit_sum(program_code *code, uint8_t target, uint8_t source, int32_t constant)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0);
    if (constant != 0)
        emit(code, BPF_ALU64 | BPF_ADD, target, 0, 0, constant);
}

static void emit_load(program_code *code, uint8_t target, uint8_t base, int16_t offset)
{
    emit(code, BPF_LDX | BPF_MEM | BPF_DW, target, base, offset, 0);
}

/* Into the record, which is the top of the program's stack. */
static void emit_copy(program_code *code, int32_t place, size_t size, uint8_t base, uint32_t offset)
{
    emit_sum(code, BPF_REG_3, base, (int32_t)offset);
    emit_sum(code, BPF_REG_1, BPF_REG_10, place);
    emit(code, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, (int32_t)size);
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel);
}

/* It is called for each task, with the addresses of the output and of the task. */
static program_code write_program(uint32_t signal_stack, uint32_t thread_pointer, uint32_t vectors)
{
    const struct task_layout *layout = &arch_host()->task_layout;
    program_code code = {0};
    emit_sum(&code, CONTEXT, BPF_REG_1, 0);
    emit_load(&code, TASK, CONTEXT, 8);
    const size_t test = code.count;
    emit(&code, BPF_JMP | BPF_JEQ | BPF_K, TASK, 0, 0, 0);
    for (int32_t at = -RECORD_SIZE; at < 0; at += 8)
        emit(&code, BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, (int16_t)at, 0);

    emit_copy(&code, IN_RECORD(signal_stack), sizeof(uint64_t), TASK, signal_stack);
    emit_copy(&code, IN_RECORD(thread_pointer), sizeof(uint64_t), TASK, thread_pointer);
    emit_copy(&code, IN_RECORD(vectors), layout->vectors_size, TASK,
              vectors + layout->first_vector);
    emit_sum(&code, BPF_REG_1, TASK, 0);
    emit(&code, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_task_pt_regs);
    emit_copy(&code, IN_RECORD(general), layout->general_size, BPF_REG_0, 0);

    emit_load(&code, BPF_REG_1, CONTEXT, 0);
    emit_load(&code, BPF_REG_1, BPF_REG_1, 0);
    emit_sum(&code, BPF_REG_2, BPF_REG_10, -RECORD_SIZE);
    emit(&code, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, RECORD_SIZE);
    emit(&code, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_seq_write);
    code.items[test].off = (int16_t)(code.count - test - 1);
    emit(&code, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0);
    emit(&code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    return code;
}

static int load_with(const struct btf *types)
{
    const struct task_layout *layout = &arch_host()->task_layout;
    const int32_t task = btf__find_by_name_kind(types, "task_struct", BTF_KIND_STRUCT);
    const int32_t iterator = btf__find_by_name_kind(types, "bpf_iter_task", BTF_KIND_FUNC);
    const uint32_t signal_stack = find_member(types, task, span_of("sas_ss_sp"));
    const uint32_t thread_pointer = find_member(types, task, span_of(layout->thread_pointer));
    const uint32_t vectors = find_member(types, task, span_of(layout->vectors ?: ""));
    /* A kernel without that enum would visit every task of the machine. */
    if (btf__find_by_name_kind(types, "bpf_iter_task_type", BTF_KIND_ENUM) < 0 || iterator < 0 ||
        MAX(signal_stack, MAX(thread_pointer, vectors)) == NO_MEMBER)
        return -1;
    AUTO_FREE program_code code = write_program(signal_stack, thread_pointer, vectors);
    struct bpf_prog_load_opts options = {.sz = sizeof options,
                                         .expected_attach_type = BPF_TRACE_ITER,
                                         .attach_btf_id = (uint32_t)iterator};
    /* The kernel lets only a program that names that licence read its memory. */
    return bpf_prog_load(BPF_PROG_TYPE_TRACING, "perf_leak_tasks", "GPL", code.items, code.count,
                         &options);
}

static int program = -1;

static void load_program(void)
{
    libbpf_set_print(NULL);
    struct btf *types = geteuid() == 0 ? btf__parse_raw("/sys/kernel/btf/vmlinux") : NULL;
    if (types)
        program = load_with(types);
    btf__free(types);
}

bool task_records_are_readable(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_program);
    return program >= 0;
}

task_records read_task_records(int32_t pid)
{
    task_records records = {0};
    if (!task_records_are_readable())
        return records;
    union bpf_iter_link_info process = {.task.pid = (uint32_t)pid};
    struct bpf_link_create_opts options = {
        .sz = sizeof options, .iter_info = &process, .iter_info_len = sizeof process};
    AUTO_CLOSE int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
    AUTO_CLOSE int output = link >= 0 ? bpf_iter_create(link) : -1;
    for (struct task_record record; read(output, &record, sizeof record) == sizeof record;)
        ARRAY_PUSH(&records, record);
    return records;
}
