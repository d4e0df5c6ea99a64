"""However little memory is left, perf-leak gets nothing killed: it fits, or says why it stops.
PERF_LEAK_SWEEP tries every doubling of the room, and one step between, from 1 MiB to 1 GiB."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.command import DATA, IS_SANITIZED, PERF_LEAK, perf_leak
from support.recording import assert_running, ready
from support.skips import not_on_arm64

pytestmark = [pytest.mark.usefixtures("uprobes"),
              pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer takes more before main")]

MIB = 1 << 20
ROOMS = ([(halves << power) * MIB // 2 for power in range(10) for halves in (2, 3)] + [1024 * MIB]
         if os.environ.get("PERF_LEAK_SWEEP") else [MIB, 6 * MIB, 64 * MIB])
BRIEFLY = ("--duration", os.environ.get("PERF_LEAK_SWEEP", "200ms"))
SAMPLED = not_on_arm64("there is no sampling")
COMMANDS = [
    ("scan",), ("watch", *BRIEFLY), ("record", *BRIEFLY), ("record", "--scan", *BRIEFLY),
    ("hunt", "--keep-tracing", *BRIEFLY),
    pytest.param(("hunt", "--size", "40", *BRIEFLY), marks=SAMPLED),
    pytest.param(("record", "--sample", "16K", *BRIEFLY), marks=SAMPLED)]


@pytest.fixture
def target(cgroup, build, start):
    return lambda mebibytes: ready(start(*cgroup.wrapper, build("near_limit.c"), mebibytes))


def run(wrapper, *arguments):
    done = subprocess.run([*wrapper, PERF_LEAK, *map(str, arguments)], capture_output=True,
                          stdin=subprocess.DEVNULL, text=True, timeout=120)
    assert done.returncode == 0 or (done.returncode == 1 and re.search(
        "memory left|can spare only", done.stderr)), (done.returncode, done.stderr)
    return done


@pytest.mark.parametrize("is_inside", [True, False], ids=["inside", "outside"])
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_nothing_is_killed(cgroup, target, command, is_inside):
    for room in ROOMS:
        cgroup.set_limit(4096 * MIB)
        process = target(24)
        cgroup.leave_room(room)
        done = run(cgroup.wrapper if is_inside else (), *command, "--pid", process.pid)
        print(room / MIB, done.returncode, done.stderr)
        assert cgroup.kills() == 0
        assert_running(process)
        assert "stopped, since" not in done.stderr or room < 16 * MIB
        enough = 16 if is_inside else 2
        assert done.returncode == 0 or room < enough * MIB
        perf_leak("probe", "--remove")
        process.kill()
        process.wait()


@pytest.mark.long
def test_both_scans_of_a_hunt_keep_to_their_budget(cgroup, target):
    """In these the graph nearly fits, and the table of blocks does not fit twice."""
    for room in range(56, 80, 2):
        cgroup.set_limit(4096 * MIB)
        process = target(100)
        cgroup.leave_room(room * MIB)
        done = run(cgroup.wrapper, "hunt", "--keep-tracing", "--duration=100ms", "-p", process.pid)
        assert done.returncode == 0, (room, done.stderr)
        process.kill()
        process.wait()


def test_reading_a_trace_kills_nothing(cgroup, target):
    process = target(1)
    for room in ROOMS:
        cgroup.leave_room(room)
        run(cgroup.wrapper, "analyze", DATA / "recordings/record-hunt-v1.data", "--format", "html")
        assert cgroup.kills() == 0
    assert_running(process)


@pytest.mark.parametrize("room, has_holders", [(16, False), (40, False), (160, True)])
def test_a_heap_whose_pointers_do_not_fit_still_has_its_sizes(cgroup, target, room, has_holders):
    process = target(96)
    cgroup.leave_room(room * MIB)
    done = run(cgroup.wrapper, "scan", "--pid", process.pid, "--max-pause", "60s", "--format=json")
    report = json.loads(done.stdout)
    assert report["groups"][0]["size"] == 40 and cgroup.kills() == 0
    assert report["groups"][0]["blocks"] == pytest.approx(96 * MIB / 48, abs=100)
    assert (report["holders"][0]["kind"] == "variable") == has_holders
    assert ("only totals and sizes" in done.stderr) != has_holders


def test_a_hunt_that_outgrows_the_room_reports_what_it_has(cgroup, target):
    process = target(24)
    cgroup.leave_room(32 * MIB)
    done = run(cgroup.wrapper, "hunt", "--pid", process.pid, "--keep-tracing", "--duration", "100s",
               "--format", "json")
    report = json.loads(done.stdout)
    assert report["trace"]["duration"] < 100 and report["totals"]["allocations"] > 0
    assert "lack of memory" in " ".join(report["warnings"]) and cgroup.kills() == 0


@SAMPLED
def test_the_samplers_table_is_not_the_targets_growth_and_is_given_back(target):
    def private_memory():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024

    process = target(1)
    before = private_memory()
    done = perf_leak("hunt", "--pid", process.pid, "--size", "100", *BRIEFLY, "--format", "json")
    growth = json.loads(done.stdout)["scan"]["growth"]
    assert growth["rss_bytes_per_second"] * growth["interval"] < MIB
    assert private_memory() - before < MIB / 4


def test_a_command_is_not_offered_to_the_kernel_in_our_place():
    done = perf_leak("record", "--", "cat", "/proc/self/oom_score_adj")
    assert done.stdout == Path("/proc/self/oom_score_adj").read_text()
