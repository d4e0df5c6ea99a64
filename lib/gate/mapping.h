/* Gets a gate's file and data into a held process. No function of the process is called for it. A
 * gate that is whole is never unmapped again: a thread may be inside for as long as it likes. */
#pragma once

#include "gate/file.h"
#include "gate/remote/held.h"
#include "process/charge.h"

/* Sets the place's `start` and `data`; its `bias` is given. `shared` is the descriptor of our own
 * file, for a process that may open it, or -1 for a new one. Then `file` is set to that. */
struct error *map_gate(struct held *held, const struct blueprint *blueprint, int shared,
                       struct gate_place *place, int *file) MUST_CHECK;

/* Unmaps what a run left that failed or was killed before it had filled its gate's file. */
struct error *unmap_unfinished_gates(struct held *held) MUST_CHECK;

/* Forgets an earlier recording. It touches all that the table will need, so that RSS does not seem
 * to grow during this one. */
struct error *clear_gate_data(const struct held *held, uint64_t data, uint64_t table_size)
    MUST_CHECK;
/* For a gate that no patch leads to any more. A thread that is still inside finds zeros. */
struct error *give_back_gate_data(struct held *held, uint64_t data) MUST_CHECK;

/* How much of a process's RSS is the data of gates, and so not its own. */
struct own_memory gates_own_memory(int32_t pid);
