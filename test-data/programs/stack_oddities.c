/* Leaks from code that no compiler described: generated at run time, or written in assembly. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void *allocator(size_t);

void *volatile kept;

/* Calls malloc(size) with `frame` as its frame pointer, and has no CFI. */
void *with_frame_pointer(size_t size, void *frame);
__asm__(".text\n"
        ".fill 128, 1, 0xcc\n"
        ".type with_frame_pointer, @function\n"
        "with_frame_pointer:\n"
#ifdef __aarch64__
        "    stp x29, x30, [sp, -16]!\n"
        "    mov x29, x1\n"
        "    bl malloc\n"
        "    ldp x29, x30, [sp], 16\n"
#else
        "    push %rbp\n"
        "    mov %rsi, %rbp\n"
        "    call malloc@PLT\n"
        "    pop %rbp\n"
#endif
        "    ret\n"
        ".size with_frame_pointer, . - with_frame_pointer\n");

__attribute__((noinline)) static void run_generated_code(void)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, -48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 48; ret */
    static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0};
#else
    /* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    printf("%d %lx\n", getpid(), (unsigned long)page);
    kept = ((void *(*)(size_t, allocator *))page)(2001, malloc);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    run_generated_code();
    for (unsigned long i = 1; i <= 20UL * (unsigned)argc; i++) {
        unsigned long garbage[2] = {0, i * 0x1234567};
        kept = with_frame_pointer(2002, garbage);
    }
    return 0;
}
