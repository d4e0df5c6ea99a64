/* Steps a child through its work one instruction at a time, and at each compares the unwinder with
 * libdw's own walker. That reaches every row of CFI on the way: prologues, epilogues, PLT entries,
 * lazy binding, the vdso and signal trampolines. */
#include "stopped.h"

#include "base/io/file.h"
#include "unwind/unwinder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum {
    SNAPSHOT_SIZE = 65536,
    ENTRY_CODE_SIZE = 64,
    MAX_STEPS = 200000,
};

struct child {
    pid_t pid;
    int memory;
    Dwfl *oracle;
    size_t whole_comparisons;
    struct modules modules;
    struct stacks stacks;
    struct address_spaces spaces;
    struct unwinder unwinder;
};

struct expected {
    uint64_t addresses[256];
    size_t depth;
};

static void read_mappings(struct child *child)
{
    AUTO_FREE char *path = must_format("/proc/%d/maps", child->pid);
    AUTO_FREE char *text = NULL;
    assert_null(read_file(path, 1 << 24, &text, NULL));
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        struct mapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.file_offset = strtoull(line + 6, NULL, 16);
        const char *name = strpbrk(line, "/[");
        if (line[3] != 'x' || !name)
            continue;
        mapping.module = modules_intern(&child->modules, name, NULL, 0);
        address_spaces_map(&child->spaces, child->pid, mapping);
    }
}

static void start_child(struct child *child, void (*work)(void))
{
    *child = (struct child){.pid = fork()};
    if (child->pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(1);
        raise(SIGSTOP);
        work();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    if (!WIFSTOPPED(status))
        skip(); /* ptrace is forbidden here */

    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
    child->oracle = dwfl_begin(&callbacks);
    assert_int_equal(dwfl_linux_proc_report(child->oracle, child->pid), 0);
    assert_int_equal(dwfl_report_end(child->oracle, NULL, NULL), 0);
    assert_int_equal(dwfl_linux_proc_attach(child->oracle, child->pid, true), 0);

    AUTO_FREE char *path = must_format("/proc/%d/mem", child->pid);
    child->memory = open(path, O_RDONLY);
    read_mappings(child);
    unwinder_init(&child->unwinder, &child->modules, &child->stacks);
}

static void child_deinit(struct child *child)
{
    unwinder_deinit(&child->unwinder);
    address_spaces_deinit(&child->spaces);
    stacks_deinit(&child->stacks);
    modules_deinit(&child->modules);
    dwfl_end(child->oracle);
    close(child->memory);
}

static int expect_frame(Dwfl_Frame *frame, void *context)
{
    struct expected *expected = context;
    Dwarf_Addr address;
    bool is_exact;
    if (expected->depth == COUNT_OF(expected->addresses) ||
        !dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    expected->addresses[expected->depth++] = address + is_exact;
    return DWARF_CB_OK;
}

static const struct walk *walk_child(struct child *child, size_t snapshot_size)
{
    struct registers registers = registers_of(child->pid);
    static unsigned char stack[SNAPSHOT_SIZE];
    ssize_t size = pread(child->memory, stack, snapshot_size,
                         (off_t)registers.values[arch_host()->stack_pointer]);
    assert_true(size > 0);
    return unwind_snapshot(
        &child->unwinder, address_space_of(&child->spaces, child->pid), registers, true,
        (struct stack_copy){stack, (size_t)size, (size_t)size == snapshot_size, false});
}

static bool is_signal_frame(const struct child *child, frame_id frame)
{
    return child->unwinder.rule_of_frame.items[frame].is_signal_frame;
}

/* arm64's PLT and signal trampoline have no CFI, and libdw's guesses there go astray. */
static void trust_only_cfi(const struct child *child, const struct walk *walk,
                           struct expected *expected)
{
    for (size_t i = 0; i + 1 < walk->depth; i++)
        if (child->unwinder.rule_of_frame.items[walk->frames[i]].kind == RULE_FRAME_POINTER)
            expected->depth = MIN(expected->depth, i + 1);
}

static void compare_walks(struct child *child)
{
    struct expected expected = {0};
    /* libdw forgets rbx in a function that leaves it alone, and then cannot pass ld.so's resolver,
     * whose frame is based on rbx. Its frames up to there still count. */
    dwfl_getthread_frames(child->oracle, child->pid, expect_frame, &expected);
    assert_true(expected.depth > 0);
    const struct walk *walk = walk_child(child, SNAPSHOT_SIZE);
    trust_only_cfi(child, walk, &expected);
    uint64_t entry = getauxval(AT_ENTRY);
    bool is_whole = expected.addresses[expected.depth - 1] - entry < ENTRY_CODE_SIZE;
    child->whole_comparisons += is_whole;
    if (walk->end != STACK_END_COMPLETE || walk->depth < expected.depth ||
        (is_whole && walk->depth > expected.depth))
        fail_msg(
            "at %s+%#" PRIx64 ": %zu frames and %s, but libdw has %zu",
            child->modules.list.items[stacks_frame(&child->stacks, walk->frames[0])->module]->path,
            stacks_frame(&child->stacks, walk->frames[0])->offset, walk->depth,
            stack_end_name(walk->end), expected.depth);
    /* libdw takes a signal trampoline's own address for exact, though the kernel pushed it. */
    for (size_t i = 0; i < expected.depth; i++)
        assert_int_equal(walk->addresses[i] + (i > 0 && is_signal_frame(child, walk->frames[i])),
                         expected.addresses[i]);

    assert_true(walk->addresses[walk->depth - 1] - entry < ENTRY_CODE_SIZE);

    size_t depth = walk->depth;
    uint64_t whole[COUNT_OF(expected.addresses)];
    memcpy(whole, walk->addresses, depth * sizeof *whole);
    walk = walk_child(child, 200);
    assert_int_equal(walk->end, STACK_END_SNAPSHOT);
    assert_uint_in_range(walk->depth, 1, depth - 1);
    assert_memory_equal(walk->addresses, whole, walk->depth * sizeof *whole);
}

/* Returns how many of the steps were in a module whose path has that part. */
static size_t compare_every_step(void (*work)(void), const char *part)
{
    struct child child;
    start_child(&child, work);
    size_t inside = 0;
    int status = 0;
    for (size_t steps = 0; steps < MAX_STEPS; steps++) {
        long pending = WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child.pid, NULL, pending), 0);
        assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
        if (!WIFSTOPPED(status))
            break;
        compare_walks(&child);
        module_id module = stacks_frame(&child.stacks, child.unwinder.walk->frames[0])->module;
        inside += strstr(child.modules.list.items[module]->path, part) != NULL;
    }
    assert_true(WIFEXITED(status));
    assert_true(child.whole_comparisons > 20);
    child_deinit(&child);
    return inside;
}

static volatile size_t sink = 40;

static NOINLINE int compare_bytes(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static void sort_letters(void)
{
    char letters[] = "unwinding";
    qsort(letters, sizeof letters, 1, compare_bytes);
    sink += (size_t)letters[3];
}

/* Nothing else here calls lfind, so ld.so binds it now, unless the linker bound everything. */
static void call_unbound_function(void)
{
    size_t count = 3;
    sink += lfind("c", "abc", &count, 1, compare_bytes) != NULL;
}

/* The vdso's loop waits for a quiet moment between two ticks, which stepping may never give it. */
static void ask_the_vdso(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    sink += (size_t)time(NULL);
}

static NOINLINE void touch(volatile char *a, volatile char *b)
{
    *a = *b = 1;
}

/* Over-aligned locals with alloca make gcc describe the frame by expressions. */
static NOINLINE void realign(void)
{
    _Alignas(64) volatile char aligned[64];
    /* NOLINTNEXTLINE(bugprone-signal-handler): it only moves the stack pointer. */
    touch(aligned, __builtin_alloca(sink));
    sink += (size_t)aligned[0];
}

static void handle_signal(__attribute__((unused)) int number)
{
    realign();
    sink++;
}

static void take_signal(void)
{
    signal(SIGUSR1, handle_signal);
    raise(SIGUSR1);
    sink++;
}

TEST(callbacks_from_libc)
{
    assert_true(compare_every_step(sort_letters, "libc") > 100);
}

TEST(lazy_binding)
{
    if (compare_every_step(call_unbound_function, "/ld-") == 0)
        skip();
}

TEST(vdso)
{
    assert_true(compare_every_step(ask_the_vdso, VDSO_PATH) > 0);
}

TEST(realigned_stack_in_a_signal_handler)
{
    assert_true(compare_every_step(take_signal, "test_unwind_walker") > 20);
}

int main(__attribute__((unused)) int argc, __attribute__((unused)) char **argv)
{
#ifdef __aarch64__
    /* The CFI of glibc's lazy binding is wrong there, by the 16 bytes that the PLT pushes. */
    if (!getenv("LD_BIND_NOW") && setenv("LD_BIND_NOW", "1", true) == 0)
        execv("/proc/self/exe", argv);
#endif
    unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callbacks_from_libc),
        cmocka_unit_test(lazy_binding),
        cmocka_unit_test(vdso),
        cmocka_unit_test(realigned_stack_in_a_signal_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
