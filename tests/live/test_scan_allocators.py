"""The walk of each allocator's heap, against the program's own books."""
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.allocators import build_on, on_each
from support.command import PERF_LEAK
from support.recording import parse_books, ready, wait_until
from support.scan_reports import Scan, core, live, needs_ptrace, total

pytestmark = needs_ptrace
BUSY_SCANS = int(os.environ.get("PERF_LEAK_SCANS", 10))
STEPPING = Path(PERF_LEAK).parents[1] / "tests/test_scan_graph_stepping"


def start_heap(start, program, *arguments, env=None):
    process = start(program, *arguments, env=env)
    return process, parse_books(process.stdout)


def assert_only_the_planted_are_lost(scan, books):
    assert scan.report["warnings"] == [] and not scan.report["partial"]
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


@pytest.mark.parametrize("allocator, compiler, flags", [
    ("jemalloc", None, ["-l:libjemalloc_pic.a", "-lm"]), ("musl", "musl-gcc", ["-static"])])
def test_an_allocator_that_is_linked_in_and_stripped(build, start, allocator, compiler, flags):
    process, books = start_heap(start, build("any_heap.c", *flags, "-s", compiler=compiler), 50000,
                                "resting")
    scan = Scan(*live(process))
    assert scan.report["allocator"] == allocator
    assert scan.totals["in_use_bytes"] == approx(books["in_use"], rel=0.01)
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
