/* odd_pointers keep|forget: keeps the only pointer to each of its blocks in another odd place, and
 * prints each place with its block's size. With "forget" it keeps zeros there, and loses them all.
 */
#include "vanishing.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
#define PLACES(X)                                                                                  \
    X(interior) X(last_word) X(past_end) X(top_byte) X(nan_box) X(low_bits) X(packed)              \
    X(packed_in_block) X(epoll) X(timer) X(mapping) X(read_only) X(tls) X(thread_key)              \
    X(general_register) X(vector_register) X(red_zone) X(below_signal_stack) X(dead_frame)
/* clang-format on */
#define AS_NUMBER(name) AT_##name,
#define AS_TEXT(name) #name,
enum {
    PLACES(AS_NUMBER) PLACE_COUNT
};
static const char *const names[] = {PLACES(AS_TEXT)};

struct __attribute__((packed)) packed {
    char before[3];
    uintptr_t pointer;
};

static volatile uintptr_t negated[PLACE_COUNT]; /* no scan sees through this */
static volatile uintptr_t words[PLACE_COUNT];
static volatile struct packed packed, *volatile packed_block;
static _Thread_local volatile uintptr_t in_tls;
static _Atomic int parked;
static int forgets;

#define SIZE(place) (10008 + 16 * (size_t)(place))
#define POINTER(place) (-negated[AT_##place])

static void *allocate(void *unused)
{
    for (int i = 0; i < PLACE_COUNT; i++) {
        void *volatile block = calloc(1, SIZE(i));
        negated[i] = forgets ? 0 : -(uintptr_t)block;
    }
    packed_block = calloc(1, sizeof *packed_block);
    return unused;
}

static void *keep_in_memory(void *unused)
{
    words[AT_interior] = POINTER(interior) + 5001;
    words[AT_last_word] = POINTER(last_word) + SIZE(AT_last_word) - 8;
    words[AT_past_end] = POINTER(past_end) + SIZE(AT_past_end);
    words[AT_top_byte] = POINTER(top_byte) | UINT64_C(0xa5) << 56;
    words[AT_nan_box] = POINTER(nan_box) | UINT64_C(0x1fff7) << 47;
    words[AT_low_bits] = POINTER(low_bits) | 7;
    packed.pointer = POINTER(packed);
    packed_block->pointer = POINTER(packed_in_block);

    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0),
              &(struct epoll_event){EPOLLIN, {.u64 = POINTER(epoll)}});
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                             .sigev_signo = SIGALRM,
                             .sigev_value.sival_ptr = (void *)POINTER(timer)};
    timer_create(CLOCK_MONOTONIC, &event, &(timer_t){0});

    const size_t page = (size_t)getpagesize();
    uintptr_t *pages =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[page / sizeof *pages + 88] = POINTER(mapping);
    pages[1] = POINTER(read_only);
    mprotect(pages, page, PROT_READ);
    return unused;
}

/* PARK sleeps for ever after its instructions, which find the pointer in a register. */
#ifdef __aarch64__
#define PARK(place, instructions)                                                             \
    __asm__ volatile("ldr x28, %1; neg x28, x28;" instructions ";"                            \
                     "2: ldaxr w0, %0; add w0, w0, 1; stlxr w1, w0, %0; cbnz w1, 2b;"         \
                     "1: mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x8, 73; svc 0; b 1b" \
                     : "+Q"(parked)                                                           \
                     : "m"(negated[AT_##place])                                               \
                     : "x28", "x0", "x1", "x2", "x3", "x8", "memory")
#define TO_VECTOR "fmov d9, x28; mov x28, 0"
#define TO_RED_ZONE "str x28, [sp]; mov x28, 0" /* there is none: this is the last live word */
#define TO_DEAD_FRAME "str x28, [sp, -8]; mov x28, 0"
#define TO_FRAME "ldr x28, %1; neg x28, x28; str x28, %0; mov x28, 0"
#define SCRATCH "x28"
#else
#define PARK(place, instructions)                                               \
    __asm__ volatile("mov %1, %%r15; neg %%r15;" instructions "; lock incl %0;" \
                     "1: mov $34, %%eax; syscall; jmp 1b"                       \
                     : "+m"(parked)                                             \
                     : "m"(negated[AT_##place])                                 \
                     : "r15", "rax", "rcx", "r11", "memory")
#define TO_VECTOR "movq %%r15, %%xmm9; xor %%r15d, %%r15d"
#define TO_RED_ZONE "mov %%r15, -128(%%rsp); xor %%r15d, %%r15d"
#define TO_DEAD_FRAME "mov %%r15, -136(%%rsp); xor %%r15d, %%r15d"
#define TO_FRAME "mov %1, %%r15; neg %%r15; mov %%r15, %0; xor %%r15d, %%r15d"
#define SCRATCH "r15"
#endif

static void park_in_handler(int signal)
{
    parked++;
    while (signal)
        pause();
}

/* This frame lies below the array that the handler runs on. */
__attribute__((noipa)) static void be_interrupted(void)
{
    volatile uintptr_t frame[1024];
    __asm__ volatile(TO_FRAME : "=m"(frame[0]) : "m"(negated[AT_below_signal_stack]) : SCRATCH);
    raise(SIGUSR1);
    frame[1] = 0;
}

static void *keep_in_thread(void *place)
{
    char signal_stack[65536];
    pthread_key_t key;
    switch ((intptr_t)place) {
    case AT_tls:
        in_tls = POINTER(tls);
        park_in_handler(1);
    case AT_thread_key:
        pthread_key_create(&key, NULL);
        pthread_setspecific(key, (void *)POINTER(thread_key));
        park_in_handler(1);
    case AT_general_register:
        PARK(general_register, "nop");
    case AT_vector_register:
        PARK(vector_register, TO_VECTOR);
    case AT_red_zone:
        PARK(red_zone, TO_RED_ZONE);
    case AT_dead_frame:
        PARK(dead_frame, TO_DEAD_FRAME);
    default:
        sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL);
        sigaction(SIGUSR1,
                  &(struct sigaction){.sa_handler = park_in_handler, .sa_flags = SA_ONSTACK}, NULL);
        be_interrupted();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    forgets = strcmp(argv[argc - 1], "forget") == 0;
    run_and_vanish(allocate);
    run_and_vanish(keep_in_memory);
    for (intptr_t place = AT_tls; place < PLACE_COUNT; place++)
        pthread_create(&(pthread_t){0}, NULL, keep_in_thread, (void *)place);
    while (parked < PLACE_COUNT - AT_tls)
        usleep(1000);
    for (int i = 0; i < PLACE_COUNT; i++)
        printf("%s %zu\n", names[i], SIZE(i));
    puts("done");
    fflush(stdout);
    return getchar() == EOF;
}
