#include "report/words/engine_advice.h"

#define RUBY_STEP "ObjectSpace.trace_object_allocations_start and ObjectSpace.dump_all"
#define V8_STEP "run node with --heapsnapshot-signal=SIGUSR2, and compare two snapshots"
#define JVM_STEP "compare two runs of `jcmd PID GC.class_histogram`"

static const struct {
    const char *heap, *stacks, *jit;
    bool collects_late;
} advice[ENGINE_COUNT] = {
    [ENGINE_CPYTHON].heap = "CPython keeps small objects in its own pools, outside malloc: restart "
                            "it with PYTHONMALLOC=malloc and record again, or use tracemalloc.",
    [ENGINE_CPYTHON].stacks = "CPython allocates these blocks; tracemalloc gives the Python lines, "
                              "and from 3.12 `-X perf` puts their functions in the stacks.",

    [ENGINE_RUBY].heap =
        "Ruby keeps objects in its own heap, outside malloc; " RUBY_STEP " give their lines.",
    [ENGINE_RUBY].stacks = "Ruby allocates these blocks; " RUBY_STEP " give the Ruby lines.",
    [ENGINE_RUBY].collects_late = true,

    [ENGINE_PHP].heap = "PHP has its own allocator, outside malloc: restart it with "
                        "USE_ZEND_ALLOC=0 and record again.",
    [ENGINE_PHP].stacks = "PHP allocates these blocks; without USE_ZEND_ALLOC=0, "
                          "memory_get_usage() shows which code keeps them.",
    [ENGINE_PHP].jit = "run php with -d opcache.jit_debug=16",

    [ENGINE_V8].heap = "V8 keeps JavaScript objects in its own heap, outside malloc: " V8_STEP ".",
    [ENGINE_V8].stacks = "V8 allocates these blocks; to see what keeps them, " V8_STEP ".",
    [ENGINE_V8].jit = "run node with --perf-basic-prof",
    [ENGINE_V8].collects_late = true,

    [ENGINE_JVM].heap = "The JVM keeps Java objects in its own heap, outside malloc: " JVM_STEP ".",
    [ENGINE_JVM].stacks = "The JVM allocates these blocks; to see what piles up, " JVM_STEP ".",
    [ENGINE_JVM].jit = "run `jcmd PID Compiler.perfmap` and analyze again "
                       "(-XX:+PreserveFramePointer keeps every caller)",
    [ENGINE_JVM].collects_late = true,

    [ENGINE_GO].heap = "Go keeps its objects in its own heap, outside malloc: take a heap profile "
                       "with runtime/pprof or net/http/pprof, and read it with `go tool pprof`.",
};

const char *advise_on_engine_heap(enum engine engine)
{
    return advice[engine].heap;
}

const char *advise_on_engine_stacks(enum engine engine)
{
    return advice[engine].stacks;
}

const char *advise_on_jit(enum engine engine)
{
    return advice[engine].jit ?: "have the runtime write a perf map";
}

bool engine_collects_late(enum engine engine)
{
    return advice[engine].collects_late;
}
