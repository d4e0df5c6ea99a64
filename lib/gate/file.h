/* A gate's file, as the recorder has it. code/layout.h says what is in it.
 *
 * A recording holds a lock on the file. The kernel drops that when the recorder dies, which is what
 * tells a gate that is in use from one that was left behind. */
#pragma once

#include "gate/code/image.h"
#include "process/proc.h"

#define GATE_FILE_NAME "perf-leak-gate"

enum {
    GATE_OWNER_SIZE = 64
};

/* Whether it is the code of some gate. Its settings lie in the page before. */
bool is_gate_mapping(const struct proc_mapping *mapping);
/* Returns a descriptor, or -1. */
int gate_file_open(int32_t tid, const struct proc_mapping *mapping);
/* False if a recording has it. */
bool gate_file_lock(int file);

/* False unless it is whole. The process could have written anything there. */
bool gate_file_read_manifest(int file, struct manifest *manifest);
bool gate_file_holds(int file, const byte_array *image);
struct error *gate_file_write(int file, const byte_array *image) MUST_CHECK;

/* Leaves the gate shut: it samples nothing until gate_file_set_open. */
struct error *gate_file_prepare(int file, const struct sampling *sampling, uint64_t table_size,
                                const char *owner) MUST_CHECK;
void gate_file_set_open(int file, const struct sampling *sampling, bool is_open);
uint64_t gate_file_setting(int file, unsigned offset);
bool gate_file_has_owner(int file, const char *owner);

/* How many places of the table such a recording uses, if its data may take `room` bytes: a power of
 * two, or 0 if too few fit. */
uint64_t gate_table_size(const struct sampling *sampling, uint64_t room);
uint64_t gate_data_size(uint64_t table_size);
