"""Every way into an allocator is traced, or counted, or else warned of."""
import json
import os

import pytest

from support.attaching import library
from support.command import analyze, functions, perf_leak, unfreed_by_size
from support.recording import assert_exact, record_attached
from support.tracing import output_of

# By mimalloc's header. S is the size, W the size in words, and P a block that the call takes over.
TAKERS = {
    "S": "malloc zalloc malloc_small zalloc_small valloc pvalloc new new_nothrow",
    "W": "wmalloc_small wzalloc_small",
    "S 0": "umalloc umalloc_small uzalloc uzalloc_small",
    "1 S": "calloc mallocn new_n",
    "1 S 0": "ucalloc",
    "S 64": "malloc_aligned zalloc_aligned new_aligned new_aligned_nothrow",
    "S 64 0": "malloc_aligned_at zalloc_aligned_at umalloc_aligned uzalloc_aligned",
    "64 S": "memalign aligned_alloc",
    "O 64 S": "posix_memalign",
    "1 S 64": "calloc_aligned",
    "P S": "realloc reallocf rezalloc new_realloc",
    "P S 0 0": "urealloc",
    "P S 64 0 0": "urealloc_aligned",
    "P 8 S 64 0": "rezalloc_sized rezalloc_aligned_sized rezalloc_aligned_at_sized",
    "P 0 1 S 64 0": "recalloc_sized recalloc_aligned_sized recalloc_aligned_at_sized",
    "P S 64": "realloc_aligned rezalloc_aligned",
    "P 1 S": "reallocn recalloc reallocarray new_reallocn",
    "P 1 S 64": "recalloc_aligned aligned_recalloc",
    "P 1 S 64 0": "recalloc_aligned_at aligned_offset_recalloc",
}
RELEASERS = {
    "P": "free cfree free_small free_small_nonnull free_small_local free_small_local_nonnull",
    "P 0": "ufree",
    "P 8": "free_size free_sized free_aligned",
    "P 8 8": "free_size_aligned free_sized_aligned free_aligned_sized",
}
# H is a heap, T a thread's heap, X some text, and O a place for the result.
COUNTED = {
    "H S": "heap_malloc heap_zalloc heap_malloc_small heap_zalloc_small heap_alloc_new",
    "H S 64": "heap_malloc_aligned heap_zalloc_aligned",
    "H S 64 0": "heap_malloc_aligned_at heap_zalloc_aligned_at",
    "H 1 S 64 0": "heap_calloc_aligned heap_calloc_aligned_at",
    "H 0 S 64 0": "heap_realloc_aligned heap_rezalloc_aligned heap_rezalloc_aligned_at",
    "H 0 1 S 64 0": "heap_recalloc_aligned heap_recalloc_aligned_at",
    "H 0 0 S 64 0": "heap_rezalloc_sized heap_rezalloc_aligned_sized",
    "T S": "theap_malloc theap_zalloc theap_malloc_small",
    "T W": "theap_wmalloc_small theap_wzalloc_small",
    "T 0 S 64": "theap_realloc theap_realloc_aligned",
    "X": "strdup mbsdup wcsdup",
    "O 0 X": "dupenv_s",
    "O 1 S": "reallocarr",
}
CALLER = """if True:
    import ctypes, json, sys
    mi, word = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p

    def call(name, *arguments):
        function = getattr(mi, "mi_" + name)
        function.restype = word
        return word(function(*arguments))

    values = {"H": lambda: heap, "T": lambda: call("theap_get_default"), "S": lambda: word(size),
              "P": lambda: call("malloc", word(8)), "X": lambda: b"HOME" + bytes(8),
              "O": lambda: ctypes.byref(word()), "W": lambda: word(size // 8)}
    heap = call("heap_new")
    print("ready", flush=True), input()
    for size, name, form in json.loads(sys.argv[2]):
        call(name, *(values[a]() if a in values else word(int(a)) for a in form.split()))
    print("done", flush=True), input()
"""
MIMALLOC = os.environ.get("PERF_LEAK_MIMALLOC") or library("libmimalloc")  # to try another release


def calls_of(table):
    """Those that this release has, each with a size of its own."""
    symbols = output_of("nm", "-D", "--defined-only", MIMALLOC).split()
    named = [(name, form) for form, names in table.items() for name in names.split()]
    return [(600 + 8 * index, name, form) for index, (name, form) in enumerate(named)
            if "mi_" + name in symbols]


def record_calls(start, calls):
    target = start("/usr/bin/python3", "-c", CALLER, MIMALLOC, json.dumps(calls))
    _, said = record_attached(start, target, "--allocator", "mimalloc")
    assert "does not know" not in said
    return analyze("perf.data")


def test_each_block_of_mimalloc_is_seen_once(start, uprobes):
    calls = calls_of(TAKERS)
    report = record_calls(start, calls + calls_of(RELEASERS))
    assert unfreed_by_size(report) == {size: 1 for size, _, _ in calls}
    assert report["totals"]["unknown_frees"] == report["totals"]["untracked_allocations"] == 0


def test_what_mimalloc_cannot_show_is_counted(start, uprobes):
    calls = calls_of(COUNTED)
    totals = record_calls(start, calls)["totals"]
    assert totals["untracked_allocations"] + totals["allocations"] >= len(calls)


@pytest.mark.parametrize("linking", [(), ("-rdynamic",)])
def test_each_block_of_google_tcmalloc_is_seen_once(build, start, uprobes, linking):
    books, said = record_attached(start, start(build("like_google_tcmalloc.cc", *linking)))
    assert "allocator: tcmalloc" in said
    assert_exact(books)
    assert ("exports __alloc_token_7_malloc, which" in said) == bool(linking)


def test_tail_calls_lose_no_stack_and_repeat_no_free(build, start, uprobes):
    program = build("tail_calls.c", "-rdynamic")
    books, said = record_attached(start, start(program))
    report = assert_exact(books)
    assert report["totals"]["frees"] == 100 and report["totals"]["unknown_frees"] == 0
    assert [functions(site)[0] for site in report["leaks_by_backtrace"]] == ["main", "main"]
    assert f"{program} exports mi_free_novel, mi_mbsdup, which perf-leak does not know" in said


def test_a_free_that_starts_again_keeps_its_cheap_probe(build):
    program = build("tail_calls.c", "-rdynamic")
    planned = perf_leak("probe", "--exe", program, "--dry-run").stdout.splitlines()
    [offset] = [line.split()[1].split(":")[1] for line in planned if f"/free {program}" in line]
    code = output_of("objdump", "-d", f"--start-address={offset}",
                     f"--stop-address={int(offset, 16) + 6}", "--no-show-raw-insn", program)
    first = next(line for line in code.splitlines() if line.strip().startswith(offset[2:] + ":"))
    assert first.split()[1] in ("je", "jne", "cbz", "cbnz", "adrp")
