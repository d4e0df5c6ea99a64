"""The walk of each allocator's heap, against the program's own books."""
import gzip
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.allocators import build_on, make_jemalloc, on_each
from support.attaching import library
from support.command import DATA, PERF_LEAK, analyze
from support.recording import parse_books, ready, record_attached, wait_until
from support.scan_reports import Scan, core, live, needs_ptrace, total
from support.tracing import output_of

pytestmark = needs_ptrace
BUSY_SCANS = int(os.environ.get("PERF_LEAK_SCANS", 10))
STEPPING = Path(PERF_LEAK).parents[1] / "tests/test_scan_graph_stepping"


def start_heap(start, program, *arguments, env=None):
    process = start(program, *arguments, env=env)
    return process, parse_books(process.stdout)


def assert_only_the_planted_are_lost(scan, books):
    assert all("have no names" in warning for warning in scan.report["warnings"])
    assert not scan.report["partial"]
    assert {group["type"] for group in scan.groups if group["unreachable_blocks"]} == {"text"}
    assert 0.98 * books["planted"] <= scan.totals["unreachable_blocks"] <= books["planted"]


@on_each()
@pytest.mark.parametrize("source", [live, core])
def test_the_bytes_in_use_and_the_losses_are_the_programs(build, start, allocator, source):
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 50000, "resting")
    scan = Scan(*source(process))
    assert scan.report["allocator"] == allocator and scan.holders[0]["name"] == "table"
    assert scan.totals["in_use_bytes"] == approx(books["in_use"], rel=0.01)
    assert_only_the_planted_are_lost(scan, books)


@on_each()
def test_a_small_heap_is_walked(build, start, allocator):
    """It is quick even in an emulator."""
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 2000, "resting")
    scan = Scan(*live(process))
    assert scan.report["allocator"] == allocator and scan.holders[0]["name"] == "table"
    assert_only_the_planted_are_lost(scan, books)


@pytest.mark.parametrize("allocator, compiler, flags", [
    ("jemalloc", None, ["-l:libjemalloc_pic.a", "-lm"]), ("musl", "musl-gcc", ["-static"])])
def test_an_allocator_that_is_linked_in_and_stripped(build, start, allocator, compiler, flags):
    process, books = start_heap(start, build("any_heap.c", *flags, "-s", compiler=compiler), 50000,
                                "resting")
    scan = Scan(*live(process))
    assert scan.report["allocator"] == allocator
    assert scan.totals["in_use_bytes"] == approx(books["in_use"], rel=0.01)
    assert_only_the_planted_are_lost(scan, books)


@pytest.mark.parametrize("name", ["jemalloc-5.2", "jemalloc-5.3", "tcmalloc-2.10", "mimalloc-2.0",
                                  "mimalloc-3.0", "mimalloc-3.6", "musl-1.2"])
def test_a_core_of_each_release(name):
    Path("core").write_bytes(gzip.decompress((DATA / f"cores/{name}.core.gz").read_bytes()))
    books = parse_books((DATA / f"cores/{name}.books").read_text().splitlines())
    scan = Scan("--core", "core", "--symfs", ".")
    assert scan.report["allocator"] == name.split("-")[0]
    # libstdc++ keeps 72 KiB in reserve, and mimalloc 3 has its records of threads in blocks.
    assert 0 <= scan.totals["in_use_bytes"] - books["in_use"] < 160 * 1024
    assert_only_the_planted_are_lost(scan, books)


@on_each("jemalloc")
@pytest.mark.parametrize("setting", ["tcache:false", "narenas:1", "retain:false", "junk:true",
                                     "background_thread:true", "metadata_thp:auto"])
def test_however_jemalloc_is_tuned(build, start, allocator, setting):
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 50000, "resting",
                                env={"MALLOC_CONF": setting})
    scan = Scan(*live(process))
    assert scan.totals["in_use_bytes"] == approx(books["in_use"], rel=0.01)
    assert_only_the_planted_are_lost(scan, books)


@on_each("tcmalloc", "mimalloc", "musl")
def test_a_damaged_heap_accuses_nobody(build, start, allocator):
    """jemalloc has no records that a program's stray write is likely to hit."""
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 2000, "damaged")
    scan = Scan(*live(process))
    assert scan.report["partial"] and allocator in " ".join(scan.report["warnings"])
    assert {group["type"] for group in scan.groups if group["unreachable_blocks"]} <= {"text"}


@on_each()
def test_data_is_not_taken_for_an_allocators_records(build, start, allocator):
    process = ready(start(build_on(build, allocator, "like_records.c"),
                          env={"MALLOC_CONF": "cache_oblivious:false"}))
    scan = Scan(*live(process))
    assert scan.totals["unreachable_blocks"] == 0 and scan.report["warnings"] == []
    assert (scan.holder("entries")["blocks"], scan.holder("tables")["blocks"]) == (81, 80)
    assert scan.holder("tables")["bytes"] >= 40 * (64 << 20)


@on_each("tcmalloc")
def test_a_heap_that_has_outgrown_its_own_address(build, start, allocator):
    """Half of an address is then in the heap too, as if pages were half as large."""
    process = ready(start("setarch", "--addr-no-randomize",
                          build_on(build, allocator, "hunts/swollen.c", "-no-pie"), "held"))
    scan = Scan(*live(process))
    assert scan.report["warnings"] == [] and scan.holder("table")["blocks"] == 200000


@on_each("tcmalloc")
def test_a_variable_that_leads_to_a_span_is_not_taken_for_the_map(build, start, allocator):
    """The map's root has one or two leaves among zeros. Their addresses are put before it too."""
    process = ready(start(build_on(build, allocator, "hunts/swollen.c"), "held"))
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    data, end = (int(address, 16) for address in re.search(
        r"^(\w+)-\w+ rw-p .*tcmalloc.*\n\w+-(\w+) rw-p", maps, re.M).groups())
    heap = int(re.search(r"^(\w+)-.*\[heap]", maps, re.M)[1], 16)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        words = memoryview(os.pread(memory.fileno(), end - data, data)).cast("Q")
        leaves = [word for at, word in enumerate(words) if heap <= word < heap + 2**30
                  and sum(map(bool, words[at - 512:at + 512])) <= 2]
        os.pwrite(memory.fileno(), struct.pack(f"{len(leaves)}Q", *leaves), data)
    scan = Scan(*live(process))
    assert leaves and scan.report["warnings"] == [] and scan.holder("table")["blocks"] == 200000


def stop(process):
    process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") T " in (task / "stat").read_text() for task in tasks.iterdir()))


@on_each()
def test_threads_that_free_each_others_blocks(build, start, allocator):
    """It is stopped only so that its books can be read for the same instant."""
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 100000)
    for _ in range(BUSY_SCANS):
        stop(process)
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            in_use, in_doubt = struct.unpack("QQ", os.pread(memory.fileno(), 16, books["books"]))
        scan = Scan(*live(process))
        process.send_signal(signal.SIGCONT)
        assert scan.totals["in_use_bytes"] == approx(in_use, abs=in_use / 100 + in_doubt)
        assert_only_the_planted_are_lost(scan, books)


@on_each("mimalloc")
def test_free_blocks_that_a_thread_has_in_hand(build, start, allocator):
    process, books = start_heap(start, build_on(build, allocator, "delayed_frees.c"))
    groups = Scan(*live(process)).groups
    assert sum(group["blocks"] for group in groups
               if group["size"] == books["size"]) == books["in_use"]


@on_each()
@pytest.mark.parametrize("way", ["fork", "none"])
def test_the_other_ways_of_reading(build, start, allocator, way):
    if way == "fork" and os.uname().machine != "x86_64":
        pytest.skip("a fork can be made only on x86-64")
    process, books = start_heap(start, build_on(build, allocator, "any_heap.c"), 50000, "resting")
    scan = Scan(*live(process), "--snapshot", way)
    assert scan.holders[0]["name"] == "table"
    assert scan.totals["in_use_bytes"] == approx(books["in_use"], rel=0.01)
    if way == "fork":
        assert_only_the_planted_are_lost(scan, books)


@on_each("jemalloc", "tcmalloc", "mimalloc", "musl")
@pytest.mark.long
def test_a_thread_may_be_stopped_at_any_instruction(build, allocator):
    program = build_on(build, allocator, "heap_churn.c")
    stepped = subprocess.run([STEPPING, program], capture_output=True, text=True)
    assert stepped.returncode == 0, stepped.stdout + stepped.stderr


@on_each()
@pytest.mark.parametrize("source", [live, pytest.param(core, marks=pytest.mark.long)])
@pytest.mark.parametrize("mode", ["lost", "held", "freed"])
def test_a_swollen_process_shows_why(build, start, allocator, mode, source):
    process = ready(start(build_on(build, allocator, "hunts/swollen.c"), mode))
    report = Scan(*source(process)).report
    conclusion = report["conclusion"]
    lost = report["totals"]["unreachable_blocks"]
    if mode == "lost":
        assert conclusion["kind"] == "lost" and 199990 <= lost <= 200000
    elif mode == "held":
        assert (conclusion["kind"], conclusion["name"], lost) == ("held", "table", 0)
        assert report["holders"][0]["blocks"] == 200000
    else:
        assert (conclusion["kind"], conclusion["name"], lost) == ("free", allocator, 0)
        assert conclusion["bytes"] == approx(175000 * 1000, rel=0.1)
        assert report["free"]["pins"][0]["holder"] == "table"
        assert total(report["free"]["pins"], "blocks") == approx(25000, rel=0.01)


@pytest.mark.parametrize("other", ["tcmalloc", "mimalloc", "jemalloc"])
def test_two_heaps_are_one_graph(build, start, other):
    """Debian's jemalloc has too much TLS to be opened later, unless the loader is told."""
    process = ready(start(build("two_heaps.c"), library(other),
                          env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}))
    scan = Scan(*live(process))
    assert scan.holder("list")["blocks"] == 1000 and scan.report["warnings"] == []
    assert {group["size"]: group["unreachable_blocks"] for group in scan.groups
            if group["unreachable_blocks"]} == {3000: 300, 4096: 300}
    assert [loss["structures"] for loss in scan.losses] == [1]


@on_each("jemalloc", "mimalloc")
def test_blocks_that_the_walk_finds_free_are_no_leak(build, start, uprobes, allocator):
    program = build_on(build, allocator, "freed_unseen.c")
    record_attached(start, start(program), "--scan", "--max-pause", "60s")
    report = analyze("perf.data")
    [finding] = [finding for finding in report["findings"] if finding["name"] == "fill"]
    assert (finding["verdict"], finding["reason"]) == ("bounded", "found-free")
    assert report["conclusion"]["state"] != "leak"


@pytest.mark.stock
def test_a_stripped_rust_program_with_jemalloc_linked_in(start):
    make_jemalloc("_rjem_")
    output_of("/usr/bin/rustc", "-O", DATA / "programs/on_jemalloc.rs", "-o", "whole", "-L.",
              "-lstatic=je", "-lm")
    [place] = [int(line.split()[0], 16) for line in output_of("nm", "whole").splitlines()
               if "SESSIONS" in line]
    output_of("strip", "whole", "-o", "app")
    scan = Scan(*live(ready(start("./app"))))
    assert scan.report["allocator"] == "jemalloc"
    assert 2940 <= scan.totals["unreachable_bytes"] / 2048 <= 3000
    name, offset = scan.holders[0]["name"].split("+")
    assert name == "app" and 0 <= int(offset, 16) - place < 32
    assert scan.holders[0]["blocks"] == 20001
