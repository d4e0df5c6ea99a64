/* Puts a thread's Python frames into its stack, in the place of the interpreter's calls that run
 * them. Nothing is set up until some process has an interpreter. */
#pragma once

#include "elf/function_parts.h"
#include "python/lines.h"
#include "record/live_unwinder.h"
#include "record/output/perf_writer.h"

struct python_process;

/* Set the first four members and leave the rest zero. */
struct python_frames {
    struct live_unwinder *unwinder;
    struct perf_writer *writer;
    const channel_array *channels;
    struct warnings *warnings;
    bool is_sampled;

    ARRAY(struct function_parts) interpreters; /* for each module */
    bool has_interpreter, has_given_up;
    struct capturer capturer;
    ARRAY(int) events; /* that it is attached by */
    struct python_lines lines;
    struct number_set pids, threads;
    ARRAY(struct python_process) processes;
    ARRAY(struct capture) latest; /* of each thread, until its sample comes */
    struct walk *walk;
};

/* Before the probes are removed. What has been captured can still be read. */
void python_frames_let_go(struct python_frames *frames);
void python_frames_deinit(struct python_frames *frames);

/* After the unwinder has learnt of a mapping. */
void python_frames_note_modules(struct python_frames *frames);
/* Begins to capture in a process that has an interpreter. Later ones are found by their stacks. */
void python_frames_add_process(struct python_frames *frames, int32_t pid);
/* It has ended, or runs another program. */
void python_frames_forget(struct python_frames *frames, int32_t pid);

/* `thread` is the kernel's own id. The result may be the walk itself, and lasts until the next
 * call. Only its addresses are of use. */
const struct walk *with_python_frames(struct python_frames *frames, const struct walk *walk,
                                      struct stamp stamp, uint32_t thread);
