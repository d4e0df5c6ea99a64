#include "process/hold/task_records.h"

#include "arch/arch.h"
#include "base/io/file.h"
#include "process/bpf_code.h"

#include <pthread.h>
#include <unistd.h>

#define RECORD_SIZE ((int32_t)sizeof(struct task_record))
#define IN_RECORD(member) ((int32_t)offsetof(struct task_record, member) - RECORD_SIZE)

enum {
    CONTEXT = BPF_REG_6,
    TASK = BPF_REG_7,
};

/* Into the record, which is the top of the program's stack. */
static void emit_copy(program_code *code, int32_t place, size_t size, uint8_t base, uint32_t offset)
{
    emit_read(code, BPF_FUNC_probe_read_kernel, place, size, base, offset);
}

/* It is called for each task, with the addresses of the output and of the task. */
static program_code write_program(uint32_t signal_stack, uint32_t thread_pointer, uint32_t vectors)
{
    const struct task_layout *layout = &arch_host()->task_layout;
    program_code code = {0};
    emit_sum(&code, CONTEXT, BPF_REG_1, 0);
    emit_load(&code, TASK, CONTEXT, 8);
    const size_t test = emit_branch(&code, BPF_JEQ, TASK, 0);
    for (int32_t at = -RECORD_SIZE; at < 0; at += 8)
        emit(&code, BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, (int16_t)at, 0);

    emit_copy(&code, IN_RECORD(signal_stack), sizeof(uint64_t), TASK, signal_stack);
    emit_copy(&code, IN_RECORD(thread_pointer), sizeof(uint64_t), TASK, thread_pointer);
    emit_copy(&code, IN_RECORD(vectors), layout->vectors_size, TASK,
              vectors + layout->first_vector);
    emit_sum(&code, BPF_REG_1, TASK, 0);
    emit_call(&code, BPF_FUNC_task_pt_regs);
    emit_copy(&code, IN_RECORD(general), layout->general_size, BPF_REG_0, 0);

    emit_load(&code, BPF_REG_1, CONTEXT, 0);
    emit_load(&code, BPF_REG_1, BPF_REG_1, 0);
    emit_sum(&code, BPF_REG_2, BPF_REG_10, -RECORD_SIZE);
    emit_number(&code, BPF_REG_3, RECORD_SIZE);
    emit_call(&code, BPF_FUNC_seq_write);
    emit_label(&code, test);
    emit_exit(&code, 0);
    return code;
}

static int load_with(const struct btf *types)
{
    const struct task_layout *layout = &arch_host()->task_layout;
    const int32_t iterator = btf__find_by_name_kind(types, "bpf_iter_task", BTF_KIND_FUNC);
    const uint32_t signal_stack = find_kernel_member(types, "task_struct", "sas_ss_sp");
    const uint32_t thread_pointer =
        find_kernel_member(types, "task_struct", layout->thread_pointer);
    const uint32_t vectors = find_kernel_member(types, "task_struct", layout->vectors ?: "");
    /* A kernel without that enum would visit every task of the machine. */
    if (btf__find_by_name_kind(types, "bpf_iter_task_type", BTF_KIND_ENUM) < 0 || iterator < 0 ||
        MAX(signal_stack, MAX(thread_pointer, vectors)) == NO_MEMBER)
        return -1;
    AUTO_FREE program_code code = write_program(signal_stack, thread_pointer, vectors);
    struct bpf_prog_load_opts options = {.sz = sizeof options,
                                         .expected_attach_type = BPF_TRACE_ITER,
                                         .attach_btf_id = (uint32_t)iterator};
    return bpf_prog_load(BPF_PROG_TYPE_TRACING, "perf_leak_tasks", PROGRAM_LICENCE, code.items,
                         code.count, &options);
}

static int program = -1;

static void load_program(void)
{
    struct btf *types = load_kernel_types();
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
