/* Writes programs for the kernel's BPF machine. They are short, and depend on the running kernel
 * and on the target, so they are made here and not by a compiler. */
#pragma once

#include "base/array.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#define NO_MEMBER UINT32_MAX
/* The kernel lets only a program that names this licence read memory. */
#define PROGRAM_LICENCE "GPL"

typedef ARRAY(struct bpf_insn) program_code;

/* NULL if the kernel has none, or we are not root. They take some milliseconds, and 7 MiB. */
struct btf *load_kernel_types(void);
/* The offset of a member such as "thread.fsbase" in that struct, or NO_MEMBER. */
uint32_t find_kernel_member(const struct btf *types, const char *type, const char *path);

void emit(program_code *code, uint8_t operation, uint8_t target, uint8_t source, int16_t offset,
          int32_t constant);
void emit_number(program_code *code, uint8_t target, int32_t number);
void emit_sum(program_code *code, uint8_t target, uint8_t source, int32_t constant);
/* These two move a word. */
void emit_load(program_code *code, uint8_t target, uint8_t base, int32_t offset);
void emit_store(program_code *code, uint8_t base, int32_t offset, uint8_t source);
void emit_call(program_code *code, enum bpf_func_id helper);
/* With a helper that reads memory, to that place in the program's stack. */
void emit_read(program_code *code, enum bpf_func_id helper, int32_t place, size_t size,
               uint8_t base, uint32_t offset);
/* Returns the jump, for emit_label to say where it leads. */
size_t emit_branch(program_code *code, uint8_t test, uint8_t subject, int32_t constant);
void emit_label(program_code *code, size_t jump);
void emit_exit(program_code *code, int32_t result);
