/* Steps a real thread through malloc, free and realloc, and scans it at every instruction that it
 * comes to. test_stepping PROGRAM [VISITS [SEED]] scans each that many times. */
#include "stopped.h"

#include "base/table.h"
#include "process/proc.h"
#include "scan/graph/build.h"
#include "scan/result/scan.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEPS_FOR_VISIT = 40000,
    STEPS_TO_END = 4000000, /* each byte of a `rep stosb` is one */
    LOST_COUNT = 10,        /* these two as in heap_churn.c */
    LOST_SIZE = 77000
};

static const char *program;
static const char *seed = "1";
static unsigned visits = 1;

struct worker {
    pid_t pid, tid;
};

/* It stays stopped whenever nobody traces it. */
static struct worker start_stopped(const char *threads)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct worker worker = {.pid = fork()};
    if (worker.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        personality(ADDR_NO_RANDOMIZE); /* so that every run is the same */
        dup2(ends[1], STDOUT_FILENO);
        execl(program, program, threads, seed, NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    char line[32] = "";
    assert_true(read(ends[0], line, sizeof line - 1) > 0);
    close(ends[0]);
    worker.tid = (pid_t)strtol(line, NULL, 10);
    assert_int_equal(waitpid(worker.pid, NULL, WUNTRACED), worker.pid);
    return worker;
}

static bool is_stopped(struct worker worker)
{
    AUTO_FREE char *status = read_kernel_file("/proc/%d/stat", worker.tid);
    assert_true(*status);
    return strstr(status, ") T ");
}

static void seize(struct worker worker)
{
    while (!is_stopped(worker))
        sched_yield();
    assert_int_equal(ptrace(PTRACE_SEIZE, worker.tid, NULL, NULL), 0);
    assert_int_equal(waitpid(worker.tid, NULL, __WALL), worker.tid);
}

/* Returns the next instruction, or 0 if the thread has ended. */
static uint64_t step(struct worker worker)
{
    int status;
    assert_int_equal(ptrace(PTRACE_SINGLESTEP, worker.tid, NULL, NULL), 0);
    assert_int_equal(waitpid(worker.tid, &status, __WALL), worker.tid);
    return WIFSTOPPED(status) ? registers_of(worker.tid).values[arch_host()->instruction_pointer]
                              : 0;
}

static bool is_read_right(struct process_image *image, uint64_t instruction)
{
    struct heap_graph graph;
    assert_null(graph_of_heap(image, &graph));
    graph_link(&graph, image, false);
    graph_mark(&graph);
    unsigned found = 0;
    unsigned accused = 0;
    for (uint32_t i = 0; i < graph.count; i++)
        if (block_is_lost(&graph, i))
            look_of(&graph, i)->size - LOST_SIZE < LOST_SIZE / 4 ? found++ : accused++;
    /* A stale pointer may keep the first or the last. */
    bool is_right = accused == 0 && found >= LOST_COUNT - 2 && !graph.layout.is_partial;
    const struct image_region *code = image_region_at(image, instruction);
    if (!is_right)
        print_error("at %s+%#" PRIx64 ": %u found, %u accused. %s\n", code->file->path,
                    instruction - code->start + code->file_offset, found, accused,
                    graph.layout.is_partial ? graph.layout.warnings.messages.items[0] : "");
    graph_deinit(&graph);
    return is_right;
}

/* The second time, the threads' caches can be found only by their shape. */
static bool scans_right(pid_t pid, uint64_t instruction)
{
    struct process_image image;
    struct error *error =
        take_heap_image((struct image_request){pid, .options.max_pause = 60 * SECOND}, &image);
    if (error) {
        print_error("%s\n", error->message);
        error_free(error);
        return false;
    }
    bool is_right = is_read_right(&image, instruction);
    ARRAY_FOR_EACH(thread, &image.threads)
        thread->thread_pointer = 0;
    is_right &= is_read_right(&image, instruction);
    image_deinit(&image);
    return is_right;
}

/* Returns whether the thread has ended. */
static bool scan_at_every_instruction(const char *threads, unsigned steps)
{
    const uint32_t slots = 1 << 20;
    AUTO_FREE unsigned *seen = must_alloc(slots, sizeof *seen);
    struct worker worker = start_stopped(threads);
    unsigned scans = 0;
    unsigned wrong = 0;
    seize(worker);
    uint64_t instruction = 0;
    for (unsigned i = 0; i < steps * visits && (instruction = step(worker)); i++) {
        if (seen[hash_number(instruction) % slots]++ >= visits)
            continue;
        assert_int_equal(ptrace(PTRACE_DETACH, worker.tid, NULL, NULL), 0);
        wrong += !scans_right(worker.pid, instruction);
        scans++;
        seize(worker);
    }
    ptrace(PTRACE_DETACH, worker.tid, NULL, NULL);
    kill(worker.pid, SIGKILL);
    waitpid(worker.pid, NULL, 0);
    print_message("%u scans\n", scans);
    assert_true(scans > 500);
    assert_int_equal(wrong, 0);
    return instruction == 0;
}

TEST(in_the_main_arena_without_locks)
{
    scan_at_every_instruction("0", STEPS_FOR_VISIT);
}

TEST(in_another_arena)
{
    scan_at_every_instruction("1", STEPS_FOR_VISIT);
}

TEST(from_its_first_call_to_its_end)
{
    assert_true(scan_at_every_instruction("brief", STEPS_TO_END));
}

int main(int argc, char **argv)
{
    program = argv[1];
    visits = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : visits;
    seed = argc > 3 ? argv[3] : seed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_the_main_arena_without_locks),
        cmocka_unit_test(in_another_arena),
        cmocka_unit_test(from_its_first_call_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
