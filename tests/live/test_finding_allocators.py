"""Allocators that are not where, or not all, that the dynamic linker would say."""
from pathlib import Path

import pytest

from support.allocators import JEMALLOC_NAMES, make_jemalloc
from support.attaching import library
from support.command import DATA, analyze, perf_leak, unfreed_by_size
from support.recording import assert_exact, record_attached, record_command
from support.tracing import IS_ARM64, output_of

pytestmark = pytest.mark.usefixtures("uprobes")


def rust_program(allocator):
    """The crates build these libraries so that the linker can drop what Rust does not call.
    Debian's builds cannot lose the code, so they lose its names."""
    if allocator == "jemalloc":
        make_jemalloc("_rjem_")
        linking = ("-L.", "-lstatic=je", "-lm")
    else:
        linking = ("-C", "link-arg=-lc", "-C", f"link-arg={library('libmimalloc')}")
    output_of("/usr/bin/rustc", "-O", "--cfg", allocator, DATA / "programs/global_allocator.rs",
              "-o", "app", *linking)
    dropped = set(JEMALLOC_NAMES) - {"malloc", "sdallocx", "malloc_conf"}
    output_of("objcopy", *(f"--strip-symbol=_rjem_{name}" for name in dropped), "app")
    return "./app"


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
@pytest.mark.stock
def test_rust(start, allocator):
    books, said = record_attached(start, start(rust_program(allocator)))
    assert "allocator: glibc" in said and f"also: {allocator} in" in said
    assert_exact(books)


ONLY_WHAT_RUST_CALLS = """#include "books.h"
    static char pool[1 << 24], *next = pool;
    __attribute__((noipa)) void *mi_malloc_aligned(size_t n, size_t to) { return next += n + to; }
    __attribute__((noipa)) void mi_free(void *block) { keep(block); }
    int main(void) {
        begin();
        mi_free(mi_malloc_aligned(10002, 8)), mi_malloc_aligned(10001, 8);
        book_size(10001, 1), finish();
    }"""


@pytest.mark.parametrize("compiler, linking", [("gcc", ()), ("gcc", ("-static",)),
                                               ("musl-gcc", ("-static", "-Wl,-u,free,-u,malloc"))])
def test_a_mimalloc_without_mi_malloc(build, start, compiler, linking):
    Path("app.c").write_text(ONLY_WHAT_RUST_CALLS)
    program = build(Path("app.c").resolve(), f"-I{DATA}/programs", *linking, compiler=compiler)
    books, said = record_attached(start, start(program))
    assert "allocator: mimalloc" not in said and "also: mimalloc" in said
    assert_exact(books)


def assert_warned_of(said, trace="perf.data"):
    assert "holds a jemalloc of its own that cannot be traced" in said
    done = perf_leak("analyze", trace, "--fail-on", "loss", status=None)
    assert "had no probes" in done.stderr and done.returncode != 0


@pytest.mark.stock
def test_a_stripped_rust_program_is_warned_of(start):
    output_of("strip", rust_program("jemalloc"))
    assert_warned_of(record_attached(start, start("./app"))[1])


HOST = """import ctypes, sys
if sys.argv[1] == "early": plugin = ctypes.CDLL("./plugin.so")
print("ready", flush=True); input()
ctypes.CDLL("./plugin.so").work()
print("10001 1\\ndone", flush=True); input()"""


@pytest.fixture
def host(start):
    """Starts a program that loads a plugin with a jemalloc of its own, "early" or "late"."""
    Path("plugin.c").write_text(
        "#include <stdlib.h>\n"
        "void work(void) { free(malloc(10002)); if (!malloc(10001)) abort(); }")
    output_of("gcc", "-fPIC", "-shared", "-fno-builtin", "plugin.c", "-l:libjemalloc_pic.a", "-lm",
              "-Wl,--exclude-libs,ALL", "-o", "plugin.so")
    tunables = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}
    return lambda when: start("/usr/bin/python3", "-c", HOST, when, env=tunables)


def test_a_plugins_own_allocator(start, host):
    _, said = record_attached(start, host("early"))
    assert "also: jemalloc in" in said and "plugin.so" in said
    sizes = unfreed_by_size(analyze("perf.data"))
    assert sizes[10001] == 1 and 10002 not in sizes


def test_a_stripped_plugin_is_warned_of(start, host):
    output_of("strip", "plugin.so")
    assert_warned_of(record_attached(start, host("early"))[1])
    assert "plugin.so has a malloc of its own" in record_attached(start, host("late"))[1]


def test_exporting_glibcs_names_does_not_make_it_glibc(build, start):
    books, said = record_attached(start, start(build("own_allocator.cc", "-rdynamic")))
    assert "allocator: an unknown allocator" in said
    assert_exact(books)


def test_the_caller_is_found_from_a_ret_without_unwind_tables(build, start):
    program = build("own_allocator.cc", "-fno-omit-frame-pointer")
    output_of("objcopy", "--strip-debug", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program, "app")
    books, _ = record_attached(start, start("./app"))
    [site] = assert_exact(books)["leaks_by_backtrace"]
    assert site["frames"][0]["function"] == "main" and site["complete"]


THROWING_WRAPPER = """#include <stdlib.h>
    [[gnu::noipa]] static void check(size_t size) { if (size == 10003) throw 1; }
    extern "C" [[gnu::noipa]] void *db_mallocx(size_t size, int) {
        check(size);
        void *volatile block = malloc(size);
        return block;
    }
    extern "C" [[gnu::noipa]] void db_sdallocx(void *block, size_t, int) { free(block); }
    int main() {
        db_sdallocx(db_mallocx(10002, 0), 10002, 0), db_mallocx(10001, 0);
        try { db_mallocx(10003, 0); } catch (int) { return 7; }
    }"""


@pytest.mark.parametrize("options", [(), ("--allocator", "app:db_")])
def test_a_wrapper_with_jemallocs_names_may_throw(options):
    Path("app.cc").write_text(THROWING_WRAPPER)
    output_of("g++", "-O2", "app.cc", "-o", "app")
    said = perf_leak("record", *options, "--", "./app").stderr
    assert "exited with status 7" in said and ": jemalloc in" not in said
    sizes = unfreed_by_size(analyze("perf.data"))
    assert sizes[10001] == 1 and 10002 not in sizes


def test_an_allocator_that_throws(build):
    books, said = record_command("--allocator", "own_allocator:own_", "--",
                                 build("own_allocator.cc"), "throw")
    assert books["caught"] == 100 and "exited with status 0" in said
    assert_exact(books, exceptions=1)


WRAPPER = """#include <stddef.h>
    void *je_malloc(size_t), je_free(void *);
    void *malloc(size_t n) { void *volatile block = je_malloc(n); return block; }
    void free(void *block) { je_free(block); __asm__ volatile(""); }"""


def test_a_wrapper_round_a_prefixed_allocator_counts_each_block_once(build, start, tmp_path):
    make_jemalloc("je_")
    Path("wrapper.c").write_text(WRAPPER)
    program = build("storm.c", tmp_path / "wrapper.c", tmp_path / "libje.a", "-lm")
    books, said = record_attached(start, start(program, 1, 2000))
    assert "with the prefix je_" in said
    totals = assert_exact(books)["totals"]
    assert (totals["allocations"], totals["unknown_frees"]) == (books["allocations"], 0)


INDIRECT = """#include <stddef.h>
    static char pool[1 << 24], *next = pool;
    __attribute__((noipa)) void *chosen_malloc(size_t size) { return next += size / 16 * 16 + 16; }
    __attribute__((noipa)) void chosen_free(void *block) { __asm__ volatile("" : : "r"(block)); }
    static void *choose_malloc(void) { return chosen_malloc; }
    static void *choose_free(void) { return chosen_free; }
    void *malloc(size_t) __attribute__((MALLOC));
    void free(void *) __attribute__((FREE));"""
USES_INDIRECT = """#include "books.h"
    int main(void) {
        begin();
        free(keep(malloc(10002))), keep(malloc(10001));
        book_size(10001, 1), finish();
    }"""


@pytest.mark.parametrize("function", ["malloc", "free"])
def test_an_ifunc_is_refused_and_its_choice_can_be_traced(start, function):
    Path("choosy.c").write_text(INDIRECT)
    Path("app.c").write_text(USES_INDIRECT)
    kinds = [f'-D{name.upper()}=ifunc("choose_{name}")' if name == function else
             f'-D{name.upper()}=alias("chosen_{name}")' for name in ("malloc", "free")]
    output_of("gcc", "-O2", "-shared", "-fPIC", *kinds, "choosy.c", "-o", "libchoosy.so")
    output_of("gcc", f"-I{DATA}/programs", "app.c", Path("libchoosy.so").resolve(), "-o", "app")
    for options in (), ("--pair", "malloc:free"), *[("--sample", "1K")] * (not IS_ARM64):
        said = perf_leak("record", *options, "--", "./app", status=1).stderr
        assert f"`{function}` in {Path('libchoosy.so').resolve()} is an IFUNC" in said
    assert_exact(record_attached(start, start("./app"), "--allocator", "libchoosy.so:chosen_")[0])
