"""`record --scan` on real probes. programs/reuse.c loses 200 blocks, amid passing ones."""
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.command import DATA, PERF_LEAK, analyze, perf_leak
from support.skips import not_on_arm64
from support.recording import (Recorder, assert_running, do_work, ready, record_attached, state_of,
                               wait_until)
from support.skips import need_leaking_jq
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")

SCAN = ("--scan", "--max-pause", "60s")
LOST, LOST_SIZE = 200, 10200


def assert_only_the_leak_is_lost(report, processes=1, least=LOST - 2):
    """A stale word may hold the last block or two."""
    leak, *others = report["findings"]
    assert (leak["name"], leak["blocks"]) == ("lose", processes * LOST)
    assert processes * least <= leak["unreachable_blocks"] <= processes * LOST
    assert leak["unreachable_bytes"] == leak["unreachable_blocks"] * LOST_SIZE
    assert not any(finding["unreachable_blocks"] for finding in others)
    assert report["scan"]["totals"]["unreachable_blocks"] == leak["unreachable_blocks"]


def test_addresses_that_change_hands_are_not_called_lost(build, start):
    for _ in range(3):
        target = start(build("reuse.c"))
        _, said = record_attached(start, target, *SCAN)
        assert "scanned the process, holding it still for" in said
        assert_running(target)
        report = analyze("perf.data")
        assert_only_the_leak_is_lost(report)
        assert report["warnings"] == []
        [table] = [finding for finding in report["findings"] if finding["name"] == "replace"]
        assert table["holder"] == "table"
        # At most one turn of each thread can follow the instant of the scan.
        assert table["scanned_blocks"] >= table["blocks"] - 2
        assert b"SECRET" not in Path("perf.data").read_bytes()
        target.kill()


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                     "libmimalloc.so", "musl"])
def test_other_allocators_heaps_are_walked_too(build, start, library):
    if library == "musl":
        target = start(build("reuse.c", compiler="musl-gcc"))
    else:
        folder = Path(output_of("gcc", "-print-file-name=libjemalloc.so.2").strip()).parent
        target = start(build("reuse.c"), env={"LD_PRELOAD": str(min(folder.glob(library + "*")))})
    record_attached(start, target, *SCAN)
    report = analyze("perf.data")
    assert_only_the_leak_is_lost(report)
    assert report["scan"]["allocator"] in library and not report["scan"]["traced_only"]


@pytest.mark.parametrize("how, ending", [("exit", "status 7"), ("exec", "status 7"),
                                         (int(signal.SIGTERM), "signal 15")])
def test_a_command_is_scanned_as_it_ends(build, how, ending):
    said = perf_leak("record", *SCAN, "--", build("reuse.c"), how).stderr
    assert "scanned the command at its exit" in said and ending in said, said
    report = analyze("perf.data")
    assert_only_the_leak_is_lost(report)
    [in_register] = [found for found in report["findings"] if found["name"] == "sleep_with_block"]
    assert in_register["holder"].startswith("thread")


def test_a_command_that_is_killed_keeps_its_recording(build):
    said = perf_leak("record", *SCAN, "--", build("reuse.c"), int(signal.SIGKILL)).stderr
    report = analyze("perf.data")
    assert report["scan"] is None and report["findings"][0]["blocks"] == LOST
    assert "was not scanned: it was killed" in said
    assert "was not scanned: it was killed" in " ".join(report["notes"])


@pytest.fixture
def launch(start):
    """Records a command, in a process group that ends with the test."""
    groups = []

    def start_recorder(*command):
        recorder = Recorder(start, *SCAN, "--", *command, start_new_session=True)
        groups.append(recorder.process.pid)
        return recorder, int(recorder.said.split("recording process ")[1].split(";")[0])

    yield start_recorder
    for group in groups:
        subprocess.run(["bash", "-c", f"kill -KILL -- -{group}"], capture_output=True)


def test_a_watched_command_obeys_job_control_and_outlives_the_recorder(build, launch):
    recorder, pid = launch(build("reuse.c"))
    ready(recorder.process)
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: state_of(pid) in "Tt")
    time.sleep(0.1)
    assert state_of(pid) in "Tt"
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: state_of(pid) == "S")
    recorder.process.kill()
    recorder.process.wait()
    assert do_work(recorder.process) == {}
    os.kill(pid, signal.SIGKILL)
    perf_leak("record", "--", "true")  # which sweeps up the probes that were left


def test_ctrl_c_scans_the_command_that_it_ends(build, launch):
    recorder, _ = launch(build("reuse.c"))
    do_work(ready(recorder.process))
    os.killpg(recorder.process.pid, signal.SIGINT)
    if "was not scanned" in recorder.wait():
        pytest.skip("the machine was so busy that the command ended after the recording")
    assert_only_the_leak_is_lost(analyze("perf.data"))


def test_each_process_is_scanned(build, launch):
    program = build("reuse.c")
    recorder, _ = launch("sh", "-c", f"{program} 0 & {program} 0 & wait")
    assert [recorder.process.stdout.readline() for _ in range(2)] == ["done\n"] * 2
    recorder.process.send_signal(signal.SIGINT)
    recorder.process.wait()
    report = analyze("perf.data")
    assert len(report["scan"]["processes"]) == 3
    assert_only_the_leak_is_lost(report, processes=2)


def test_a_refused_scan_keeps_the_recording(build, start):
    target = start(build("reuse.c"))
    _, said = record_attached(start, target, "--scan", "--snapshot=pause", "--max-pause", "1us")
    assert "was not scanned: copying" in said and "--max-pause" in said
    assert_running(target)
    report = analyze("perf.data")
    assert report["scan"] is None and report["findings"][0]["blocks"] == LOST
    assert not report["trace"]["truncated"]


@pytest.mark.parametrize("options, way", [
    (["--max-pause=1us"], "none"),
    pytest.param(["--snapshot=fork"], "fork", marks=not_on_arm64("there is no fork"))])
def test_the_closing_scan_takes_the_other_ways_too(build, start, options, way):
    record_attached(start, start(build("reuse.c")), "--scan", *options)
    report = analyze("perf.data")
    assert report["scan"]["snapshot"] == way and report["findings"][0]["blocks"] == LOST
    assert len(report["scan"]["processes"]) == 1
    if way == "fork":
        assert_only_the_leak_is_lost(report)
    else:
        assert report["scan"]["totals"]["unreachable_blocks"] is None


def test_it_needs_the_heaps_probes():
    done = perf_leak("record", "--scan", "--probes", "fd", "--", "touch", "ran", status=1)
    assert "do not trace the heap" in done.stderr and not Path("ran").exists()


def test_stock_perf_reads_it_and_a_pipe_carries_it(perf, build):
    done = perf_leak("record", *SCAN, "-o", "-", "--", build("reuse.c"), "exit", text=False)
    report = analyze(stdin=done.stdout)
    assert_only_the_leak_is_lost(report)
    script = subprocess.run(["perf", "script", "-i", "-", "-G"], input=done.stdout,
                            capture_output=True, check=True)
    assert (len(script.stdout.splitlines()), script.stderr) == (report["trace"]["events"], b"")


def test_suppressed_sites_and_their_older_blocks_pass_the_gate(build, start):
    target = start(build(DATA / "programs/hunts/leaked_before_attach.c", "-O1"))
    wait_until(lambda: state_of(target.pid) == "S")
    recorder = Recorder(start, "--pid", target.pid, *SCAN)

    def resident():
        return int(Path(f"/proc/{target.pid}/statm").read_text().split()[1]) * 4096

    before = resident()
    wait_until(lambda: resident() > before + 14 * 65536)
    recorder.stop()
    leak = analyze("perf.data")["findings"][0]
    assert (leak["name"], leak["verdict"]) == ("load_plugin", "leak")
    assert leak["older_bytes"] == pytest.approx(8000 * 65536, rel=0.01)
    assert b"plugin-config" not in Path("perf.data").read_bytes()
    gate = ("analyze", "perf.data", "--fail-on", "unreachable")
    assert "MiB like these were there before" in perf_leak(*gate, status=3).stdout
    Path("rules").write_text("leak:load_plugin\n")
    perf_leak(*gate, "--suppressions", "rules")


def test_jqs_leak_is_lost():
    need_leaking_jq()
    lines = "".join(f"{number}\n" for number in range(1000))
    subprocess.run([PERF_LEAK, "record", *SCAN, "--", "jq", 'ltrimstr("x")'], input=lines,
                   capture_output=True, text=True, check=True)
    leak = analyze("perf.data")["findings"][0]
    assert (leak["verdict"], leak["blocks"]) == ("leak", 2000)
    assert leak["unreachable_blocks"] >= 1980


def test_the_traced_blocks_of_a_heap_that_cannot_be_walked_are_tested(build, start):
    record_attached(start, start(build("own_allocator.cc")), *SCAN)
    report = analyze("perf.data")
    assert report["scan"]["traced_only"] and report["scan"]["totals"]["unreachable_blocks"] > 0
    assert "tested only the traced blocks" in " ".join(report["notes"])
