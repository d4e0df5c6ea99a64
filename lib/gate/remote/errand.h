/* Has one thread of a held process make a few system calls, and then go on as if it had not.
 *
 * We may be killed at any instant, and the kernel then lets the thread run from wherever it is. So
 * it is sent to a piece of code that needs nobody:
 *
 *     make the calls; put the signal mask back; put the registers back; jump to where it was
 *
 * That code lies in the spare bytes after the end of some file's code. It uses no stack and changes
 * no flag, and a single ptrace request sends the thread there. While we live, we stop the thread
 * after its last call, and put everything back ourselves. */
#pragma once

#include "gate/remote/held.h"

/* In place of an argument: */
#define ERRAND_KEPT UINT64_C(0xe22a2d0000000001) /* the result that was last kept */
#define ERRAND_TEXT UINT64_C(0xe22a2d0000000002) /* the address of the errand's text */

struct errand_call {
    const char *name;
    uint32_t number;
    unsigned argument_count;
    uint64_t arguments[6];
    bool keeps_result;
    bool starts_thread; /* which goes on at the errand's `thread_code` */
    bool cleans_up;     /* it is made even if an earlier one has failed */
    int64_t result;
};

struct errand {
    struct errand_call *calls;
    size_t count;
    const char *text;
    /* If there is any, all of the errand's code stays, for erase_old_errands. It may lie anywhere.
     */
    struct span thread_code;
    /* Unless NULL, it may refuse the thread that is chosen. `origin` is where that code will be. */
    struct error *(*check)(int32_t tid, uint64_t origin, void *context);
    void *context;
};

enum {
    ERRAND_CALL_FAILED = -1 /* an error's code: the thread is back, and some calls were made */
};

/* Checks first that no seccomp filter objects. If it succeeds, the mappings are read again. */
struct error *run_errand(struct held *held, const struct errand *errand) MUST_CHECK;

/* Erases the code of an errand whose recorder was killed, unless a thread still needs it. */
struct error *erase_old_errands(const struct held *held) MUST_CHECK;
bool has_old_errand(int32_t tid, const struct proc_maps *maps);
