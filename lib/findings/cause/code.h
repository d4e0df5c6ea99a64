/* Stacks as the source has them. The compiler copies a line, a JIT moves its frames and recursion
 * varies the depth, so the addresses in a stack say little about which code is at fault. */
#pragma once

#include "findings/backtrace.h"

/* Keys for the own code nearest to the allocator. Equal code has equal keys. */
struct near_code {
    uint64_t line; /* that allocates; its whole function where there are no line numbers */
    uint64_t function, caller;
    uint64_t with_caller, with_two_callers; /* the line, and the functions that lead to it */
    uint64_t python_line;                   /* which all of the above include; 0 if there is none */
};

/* Set the first member and leave the rest zero. */
struct code_index {
    struct symbolizer *symbolizer;
    ARRAY(struct near_code) of_stack;
};

struct near_code code_near(struct code_index *index, stack_id stack);
void code_index_deinit(struct code_index *index);
