#include "process/bpf_code.h"

#include "base/span.h"

#include <bpf/libbpf.h>
#include <unistd.h>

struct btf *load_kernel_types(void)
{
    libbpf_set_print(NULL);
    return geteuid() == 0 ? btf__parse_raw("/sys/kernel/btf/vmlinux") : NULL;
}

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

uint32_t find_kernel_member(const struct btf *types, const char *type, const char *path)
{
    return find_member(types, btf__find_by_name_kind(types, type, BTF_KIND_STRUCT), span_of(path));
}

void emit(program_code *code, uint8_t operation, uint8_t target, uint8_t source, int16_t offset,
          int32_t constant)
{
    ARRAY_PUSH(code, (struct bpf_insn){operation, target & 15U, source & 15U, offset, constant});
}

void emit_sum(program_code *code, uint8_t target, uint8_t source, int32_t constant)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0);
    if (constant != 0)
        emit(code, BPF_ALU64 | BPF_ADD, target, 0, 0, constant);
}

void emit_number(program_code *code, uint8_t target, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_K, target, 0, 0, number);
}

void emit_load(program_code *code, uint8_t target, uint8_t base, int32_t offset)
{
    emit(code, BPF_LDX | BPF_MEM | BPF_DW, target, base, (int16_t)offset, 0);
}

void emit_store(program_code *code, uint8_t base, int32_t offset, uint8_t source)
{
    emit(code, BPF_STX | BPF_MEM | BPF_DW, base, source, (int16_t)offset, 0);
}

void emit_call(program_code *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void emit_read(program_code *code, enum bpf_func_id helper, int32_t place, size_t size,
               uint8_t base, uint32_t offset)
{
    emit_sum(code, BPF_REG_3, base, (int32_t)offset);
    emit_sum(code, BPF_REG_1, BPF_REG_10, place);
    emit_number(code, BPF_REG_2, (int32_t)size);
    emit_call(code, helper);
}

size_t emit_branch(program_code *code, uint8_t test, uint8_t subject, int32_t constant)
{
    emit(code, BPF_JMP | test, subject, 0, 0, constant);
    return code->count - 1;
}

void emit_label(program_code *code, size_t jump)
{
    code->items[jump].off = (int16_t)(code->count - jump - 1);
}

void emit_exit(program_code *code, int32_t result)
{
    emit_number(code, BPF_REG_0, result);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}
