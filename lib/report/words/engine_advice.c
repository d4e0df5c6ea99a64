#include "report/words/engine_advice.h"

#define RUBY_STEP "ObjectSpace.trace_object_allocations_start and ObjectSpace.dump_all"
#define V8_STEP "run node with --heapsnapshot-signal=SIGUSR2, and compare two snapshots"
#define JVM_STEP "compare two runs of `jcmd PID GC.class_histogram`"

static const struct {
    const char *heap, *stacks, *jit;
    bool collects_late;
} advice[ENGINE_COUNT] = {
    [ENGINE_CPYTHON] = {"CPython keeps small objects in its own pools, outside malloc: restart it "
                        "with PYTHONMALLOC=malloc and record again, or use tracemalloc.",
                        "CPython allocates these blocks; tracemalloc gives the Python lines, and "
                        "from 3.12 `-X perf` puts their functions in the stacks."},
    [ENGINE_RUBY] = {"Ruby keeps objects in its own heap, outside malloc; " RUBY_STEP
                     " give their lines.",
                     "Ruby allocates these blocks; " RUBY_STEP " give the Ruby lines.",
                     .collects_late = true},
    [ENGINE_PHP] = {"PHP has its own allocator, outside malloc: restart it with USE_ZEND_ALLOC=0 "
                    "and record again.",
                    "PHP allocates these blocks; without USE_ZEND_ALLOC=0, memory_get_usage() "
                    "shows which code keeps them.",
                    "run php with -d opcache.jit_debug=16"},
    [ENGINE_V8] = {"V8 keeps JavaScript objects in its own heap, outside malloc: " V8_STEP ".",
                   "V8 allocates these blocks; to see what keeps them, " V8_STEP ".",
                   "run node with --perf-basic-prof", true},
    [ENGINE_JVM] = {"The JVM keeps Java objects in its own heap, outside malloc: " JVM_STEP ".",
                    "The JVM allocates these blocks; to see what piles up, " JVM_STEP ".",
                    "run `jcmd PID Compiler.perfmap` and analyze again (-XX:+PreserveFramePointer "
                    "keeps every caller)",
                    true},
    [ENGINE_GO] = {"Go keeps its objects in its own heap, outside malloc: take a heap profile with "
                   "runtime/pprof or net/http/pprof, and read it with `go tool pprof`."},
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
