/* stack_edges secret|page|context: allocations from stacks that are easily misjudged. */
#include "books.h"

#include <alloca.h>
#include <ucontext.h>

static __attribute__((noinline)) void beside_secret(void)
{
    char secret[] = "a-secret-in-a-local-variable";
    keep(secret);
    keep(malloc(77));
    keep(secret);
}

/* Calls malloc from 1 KiB below a page boundary, with all the pages above it present. */
static __attribute__((noinline)) void below_page_boundary(void)
{
#ifdef __aarch64__
    memset(keep(alloca(196608)), 1, 196608);
    __asm__ volatile("mov x19, sp; add x0, sp, 65536; and x0, x0, -65536; sub sp, x0, 1024;"
                     "mov x0, 77; bl malloc; mov sp, x19"
                     :
                     :
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x19", "x30",
                       "memory");
#else
    memset(keep(alloca(16384)), 1, 16384);
    __asm__ volatile("mov %%rsp, %%rbx; and $-4096, %%rsp; sub $1024, %%rsp;"
                     "mov $77, %%edi; call malloc@PLT; mov %%rbx, %%rsp"
                     :
                     :
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "memory");
#endif
}

static __attribute__((noinline)) void in_coroutine(void)
{
    keep(malloc(77));
}

static void coroutine(void)
{
    for (volatile int i = 0; i < 200; i++) /* an unrolled loop would be two sites */
        in_coroutine();
}

static void run_coroutine(void)
{
    static char stack[65536];
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
}

int main(int argc, char **argv)
{
    begin();
    if (argc > 1 && strcmp(argv[1], "secret") == 0)
        beside_secret();
    else if (argc > 1 && strcmp(argv[1], "context") == 0)
        run_coroutine();
    else
        below_page_boundary();
    finish();
}
