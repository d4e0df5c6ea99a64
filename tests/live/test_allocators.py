"""Allocators other than glibc's, however they are linked, and resources other than the heap."""
import os
import re
import socket
from pathlib import Path

import pytest

from support.attaching import LIBRARIES, library, preloading
from support.command import DATA, analyze, functions, perf_leak, unfreed_by_size
from support.recording import Recorder, assert_exact, record_attached, record_command, wait_until
from support.skips import not_on_arm64
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")


def assert_every_call_is_exact(start, target, allocator):
    books, said = record_attached(start, target)
    assert f"allocator: {allocator} in" in said
    report = assert_exact(books)
    assert report["totals"]["failed_allocations"] == books["failures"]
    assert sum(row["allocations"] for row in report["leaks_by_size"]) <= books["allocations"]
    assert report["totals"]["unknown_frees"] == 0
    assert {functions(site)[0] for site in report["leaks_by_backtrace"]} <= {
        "allocate",
        "through_pointer",
    }


@pytest.mark.parametrize("allocator", LIBRARIES)
def test_preloaded(build, start, allocator):
    target = start(build("every_call.c"), 3, 2000, env=preloading(allocator))
    assert_every_call_is_exact(start, target, allocator)


@pytest.mark.parametrize("allocator", LIBRARIES)
def test_linked(build, start, allocator):
    assert_every_call_is_exact(
        start, start(build("every_call.c", library(allocator)), 3, 2000), allocator
    )


@pytest.mark.parametrize(
    "allocator, compiler, flags",
    [
        ("glibc", "gcc", ("-static",)),
        ("glibc", "gcc", ("-static-pie",)),
        ("musl", "musl-gcc", ()),
        ("musl", "musl-gcc", ("-static",)),
        ("jemalloc", "gcc", ("-l:libjemalloc_pic.a", "-lm")),
    ],
)
def test_other_linkings(build, start, allocator, compiler, flags):
    assert_every_call_is_exact(
        start, start(build("every_call.c", *flags, compiler=compiler), 3, 2000), allocator
    )


@pytest.mark.parametrize("allocator, compiler", [("musl", "musl-gcc"), ("jemalloc", "gcc")])
def test_found_before_the_command_starts(build, allocator, compiler):
    flags = (library(allocator),) if allocator in LIBRARIES else ()
    books, said = record_command("--", build("every_call.c", *flags, compiler=compiler), 2, 500)
    assert f"allocator: {allocator} in" in said
    assert_exact(books, ignored_sizes=[72704, 73728])


def test_jemalloc_with_a_prefix_beside_glibc(build, start, tmp_path):
    names = "malloc calloc realloc free aligned_alloc memalign posix_memalign valloc".split()
    own = "mallctl mallocx rallocx dallocx sdallocx".split()
    archive = output_of("gcc", "-print-file-name=libjemalloc_pic.a").strip()
    output_of(
        "objcopy", *(f"--redefine-sym={name}=je_{name}" for name in names + own), archive, "je.a"
    )
    program = build(
        "every_call.c",
        *(f"-D{name}=je_{name}" for name in names),
        "-DWITHOUT_REALLOCARRAY",
        tmp_path / "je.a",
        "-lm",
    )
    books, said = record_attached(start, start(program, 2, 2000))
    assert "allocator: glibc" in said and "jemalloc" in said and "prefix je_" in said
    assert_exact(books)

    books, said = record_attached(start, start(program, 2, 2000), "--allocator", "jemalloc")
    assert "glibc" not in said
    assert_exact(books)


def test_the_choice_can_be_overridden(build, start):
    target = start(build("storm.c"), 1, 100, env=preloading("jemalloc"))
    _, said = record_attached(start, target, "--allocator", "glibc")
    assert "allocator: glibc" in said and "no probe fired" in said
    assert "libjemalloc" in perf_leak("analyze", "perf.data", status=1).stderr
    refusal = perf_leak("record", "--pid", target.pid, "--allocator", "mimalloc", status=1).stderr
    assert "no allocator `mimalloc`" in refusal and "jemalloc in" in refusal


@not_on_arm64("tcmalloc cannot be loaded late")
def test_an_allocator_that_is_loaded_but_not_used(start):
    code = f"import ctypes; ctypes.CDLL({library('tcmalloc')!r}); print('ready', flush=1); input()"
    target = start("/usr/bin/python3", "-c", code)
    target.stdout.readline()
    assert "allocator: glibc" in perf_leak("probe", "--pid", target.pid, "--dry-run").stderr


def test_an_allocator_that_comes_with_a_later_exec_is_warned_of(build):
    _, said = record_command(
        "--", "env", f"LD_PRELOAD={library('jemalloc')}", build("storm.c"), 1, 9
    )
    assert "libjemalloc" in said and "had no probes" in said
    assert "had no probes" in perf_leak("analyze", "--fail-on", "loss", status=3).stderr


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_stripped_static_child_is_warned_of(build, perf, linking):
    record_command("--", "sh", "-c", f"{build('storm.c', linking, '-s')} 1 9; true")
    for report in analyze("perf.data"), analyze(stdin=output_of("perf", "script")):
        assert any("had no probes" in warning for warning in report["warnings"])


def test_a_return_from_a_catch_is_seen(build):
    books, _ = record_command("--pair", "take:give", "--", build("odd_returns.cc"))
    assert analyze("perf.data")["totals"]["unfreed_blocks"] == books["taken"]


def test_a_handler_on_another_stack_may_map_memory(build):
    """The kernel would take the pending return of the interrupted malloc for a dead one."""
    probes = ("--probes", "heap", "--probes", "mmap")
    assert "status 0" in record_command(*probes, "--", build("odd_returns.cc"))[1]


def test_a_stripped_static_program_is_refused(build):
    said = perf_leak("record", "--", build("storm.c", "-static", "-s"), status=1).stderr
    assert "statically linked and stripped" in said


@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
@pytest.mark.parametrize("allocator", ["glibc", *LIBRARIES])
def test_new_and_delete_and_bad_alloc(build, start, allocator, call_graph):
    throws = allocator != "mimalloc"  # Debian builds it as C, and then it aborts instead
    target = start(
        build("operators.cc", "-fno-omit-frame-pointer"),
        *["throw"] * throws,
        env=preloading(allocator),
    )
    books, _ = record_attached(start, target, "--call-graph", call_graph)
    assert books["caught"] == 40 * throws
    report = assert_exact(books, exceptions=books["caught"])
    assert report["totals"]["unknown_frees"] == 0
    if allocator != "glibc":
        assert {functions(site)[0] for site in report["leaks_by_backtrace"]} == {"one_round"}


def test_what_cannot_be_traced_is_reported(start):
    code = (
        "import ctypes; c = ctypes.CDLL(None); print('ready', flush=1); input();"
        "c.posix_memalign(ctypes.byref(ctypes.c_void_p()), 64, 100);"
        "[c.mi_strdup(b'text') for _ in range(7)]; print('done', flush=1); input()"
    )
    record_attached(start, start("/usr/bin/python3", "-c", code, env=preloading("mimalloc")))
    report = analyze("perf.data")
    assert report["totals"]["untracked_allocations"] == 7
    assert any("7 allocations by mi_strdup could" in warning for warning in report["warnings"])


@pytest.mark.stock
def test_redis(start):
    server = start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "")
    wait_until(lambda: os.path.exists("socket"))
    client = socket.socket(socket.AF_UNIX)
    client.connect("socket")
    stream = client.makefile("rwb", buffering=0)

    def ask(command):
        stream.write(command.encode() + b"\r\n")
        assert stream.readline()[:1] in b"+:"

    recorder = Recorder(start, "--pid", server.pid)
    for key in range(200):
        ask(f"SETRANGE key{key} 12344 x")
    for key in range(70):
        ask(f"DEL key{key}")
    assert "allocator: jemalloc" in recorder.stop()
    report = analyze("perf.data")
    values = {
        size: blocks for size, blocks in unfreed_by_size(report).items() if 12345 <= size <= 14336
    }
    assert list(values.values()) == [130]
    assert report["totals"]["missed_frees"] == report["trace"]["lost_events"] == 0


LARGE_BLOCK = 64 << 20


def test_mappings_beside_the_heap(build, start):
    books, _ = record_attached(
        start, start(build("mappings.c")), "--probes", "heap", "--probes", "mmap"
    )
    assert assert_exact(books)["resource"] == "heap"
    totals = analyze("perf.data", "--resource", "mmap")["totals"]
    assert totals["unfreed_bytes"] == books["mapped"]
    assert totals["failed_allocations"] == books["failures"] == 2


def test_mappings_alone_include_the_allocators(build, start):
    books, _ = record_attached(start, start(build("mappings.c")), "--probes", "mmap")
    report = analyze("perf.data")
    assert report["resource"] == "mmap"
    page = os.sysconf("SC_PAGESIZE")
    assert report["totals"]["unfreed_bytes"] == books["mapped"] + LARGE_BLOCK + page


HANDLE_PROBES = (
    "--pair",
    "fopen:fclose",
    "--pair",
    "open:close",
    "--pair",
    "toolkit::create:toolkit::destroy",
    "--probes",
    DATA / "probe-sets/pool.json",
)


@pytest.mark.parametrize("call_graph", ["dwarf", "fp", "none"])
def test_pairs_and_a_probe_set(build, start, call_graph):
    program = build("handles.cc", "-fno-omit-frame-pointer")
    books, _ = record_attached(start, start(program), *HANDLE_PROBES, "--call-graph", call_graph)
    assert books["caught"] == books["requests"]
    for resource, key, size in [
        ("fopen", "files", 1),
        ("toolkit_create", "widgets", 1),
        ("pool", "pieces", 100),
    ]:
        report = analyze("perf.data", "--resource", resource)
        assert unfreed_by_size(report) == {size: books[key]}
        assert report["totals"]["allocations"] == books["requests"]
        assert report["totals"]["failed_allocations"] == books["requests"] * (key != "widgets")
        [site] = report["leaks_by_backtrace"]
        assert functions(site)[0] == "serve_request"
    # fopen calls open too, and closes by another way.
    sites = analyze("perf.data", "--resource", "open")["leaks_by_backtrace"]
    assert [
        site["blocks"] for site in sites if functions(site)[0] in ("serve_request", "open")
    ] == [books["descriptors"]]
    assert "--resource" in perf_leak("analyze", "perf.data", "--format", "json", status=1).stderr
    summary = perf_leak("analyze", "perf.data")
    covered = re.findall(r"(?i)resource (\w+)", summary.stdout)
    assert sorted(covered) == ["fopen", "open", "pool", "toolkit_create"]
    assert re.search(r"resource open: \d+ frees are missing", summary.stderr)


def test_the_only_resource_is_the_default_and_every_format_works(build, start, perf):
    books, _ = record_attached(start, start(build("handles.cc")), "--pair", "fopen:fclose")
    report = analyze("perf.data")
    assert (report["resource"], report["unit"]) == ("fopen", "handles")
    assert report["totals"]["unfreed_blocks"] == books["files"]
    assert analyze(stdin=output_of("perf", "script", "--ns"))["totals"] == report["totals"]
    for format in "text", "folded", "html":
        assert "serve_request" in perf_leak("analyze", "perf.data", "--format", format).stdout
    for table in "block", "size", "backtrace", "time":
        rows = perf_leak("analyze", "perf.data", "--format", "columns", "--by", table).stdout
        assert len(rows.splitlines()) > 1
    perf_leak("analyze", "perf.data", "--format", "pprof", "-o", "profile")
    assert Path("profile").read_bytes()[:2] == b"\x1f\x8b"


def test_a_wrapper_that_provides_only_malloc(build, start):
    Path("wrapper.c").write_text(
        "void *__libc_malloc(unsigned long); void *malloc(unsigned long n) "
        "{ return __libc_malloc(n); }"
    )
    wrapper = build(Path("wrapper.c").resolve(), "-shared", "-fPIC")
    target = start(build("storm.c"), 1, 2000, env={"LD_PRELOAD": str(wrapper)})
    books, said = record_attached(start, target)
    assert f"in {wrapper}" in said
    assert_exact(books)
